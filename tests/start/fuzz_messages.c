/* libFuzzer's entry for the message decoder. An input is a row of packets, each behind its length.
 * The segments and the buffers that await replies are heap blocks, so that ASan guards their ends.
 * Errors, the mailbox and the inbox are stand-ins. */
#include <setjmp.h>
#include <stdlib.h>

#include "base/error.h"
#include "driver/gpu.h"
#include "gpu/inbox.h"
#include "heap/node.h"
#include "transport/dispatch.h"
#include "transport/network.h"
#include "transport/origin.h"
#include "transport/target.h"
#include "transport/window.h"

enum { PES = 2, SEGMENT_BYTES = 8192 };

static jmp_buf rejected;

struct gsh_symmetric gsh_symmetric;
struct gsh_node gsh_node;
bool gsh_error_debugs;
const struct gsh_transport *gsh_network;
struct gsh_devices gsh_network_devices;
bool gsh_network_is_one_sided;
atomic_size_t gsh_network_gpu_end;
const struct gsh_gpu *gsh_gpu;

void gsh_error_give_up(int status, const char *call, const char *format, ...)
{
    (void)status, (void)call, (void)format;
    longjmp(rejected, 1);
}

void *gsh_xrealloc(void *old, size_t bytes)
{
    void *memory = realloc(old, bytes + (bytes == 0));
    if (!memory)
        abort();
    return memory;
}

void *gsh_xmalloc(size_t bytes)
{
    return gsh_xrealloc(NULL, bytes);
}

void *gsh_xcalloc(size_t count, size_t size)
{
    return memset(gsh_xmalloc(count * size), 0, count * size);
}

static bool send_packet(struct gsh_endpoint *endpoint, struct gsh_packet *packet)
{
    bool fits = (unsigned char)packet->data[packet->header.bytes - 1] != 0xff;
    if (fits)
        gsh_worker_free_packet(endpoint->iface->worker, packet);
    return fits;
}

const struct gsh_transport gsh_shm = {.send = send_packet};

bool gsh_inbox_post(struct gsh_word_op action, char *address, const char *data, bool unordered,
                    struct gsh_inbox_receipt receipt)
{
    static char result[GSHMEMI_PIECE_BYTES];
    (void)unordered, (void)receipt;
    if (action.op == GSHMEMI_OP_PUT)
        memcpy(address, data, action.width);
    else
        memcpy(result, address, action.width);
    return (address - gsh_symmetric.segments[GSH_SEGMENT_GPU].base) % 3 != 0;
}

static void make_segments(void)
{
    static char *views[GSH_SEGMENT_COUNT][PES];
    gsh_symmetric.n_pes = PES;
    for (int id = 0; id < GSH_SEGMENT_COUNT; id++) {
        views[id][0] = views[id][1] = gsh_xcalloc(SEGMENT_BYTES, 1);
        gsh_symmetric.segments[id] =
            (struct gsh_segment){.base = views[id][0], .backed = SEGMENT_BYTES, .views = views[id]};
    }
}

static void deliver_all(const uint8_t *data, size_t size)
{
    static void *packet;
    for (size_t bytes; size > 0; data += bytes + 1, size -= bytes + 1) {
        bytes = gsh_min(data[0], size - 1);
        free(packet);
        packet = memcpy(gsh_xmalloc(bytes), data + 1, bytes);
        gsh_dispatch_deliver(GSH_MAIN_WORKER, packet, bytes);
        gsh_links_push(GSH_MAIN_WORKER);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (gsh_symmetric.n_pes == 0)
        make_segments();
    gsh_workers_open();
    gsh_windows_open();
    gsh_target_open();
    char *word = gsh_xmalloc(8), *block = gsh_xmalloc(24);
    struct gsh_place start = {GSH_SEGMENT_HOST, 0};
    gsh_origin_request(0, gsh_message_at(GSHMEMI_OP_GET, start, 8), NULL, 0, word);
    gsh_origin_request(0, gsh_message_at(GSHMEMI_OP_GET, start, 24), NULL, 0, block);
    if (setjmp(rejected) == 0)
        deliver_all(data, size);
    gsh_target_close();
    gsh_origin_close();
    gsh_windows_close();
    gsh_workers_close();
    free(word);
    free(block);
    return 0;
}
