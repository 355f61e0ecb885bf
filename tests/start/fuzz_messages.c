/* libFuzzer's entry for the message decoder. An input is a row of packets, each behind its length.
 * The segments and the buffers that await replies are heap blocks, so that ASan guards their ends.
 * Errors, the mailbox and the inbox are stand-ins. */
#include <setjmp.h>
#include <stdlib.h>

#include "base/error.h"
#include "gpu/inbox.h"
#include "heap/node.h"
#include "transport/dispatch.h"
#include "transport/origin.h"
#include "transport/shm/mailbox.h"
#include "transport/target.h"
#include "transport/ucx/network.h"

enum { PES = 2, SEGMENT_BYTES = 8192 };

static jmp_buf rejected;

struct gsh_symmetric gsh_symmetric;
struct gsh_node gsh_node;
const struct gsh_network_module *gsh_network;

void gsh_error_fatal(const char *call, const char *format, ...)
{
    (void)call, (void)format;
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

bool gsh_mailbox_send(int pe, const void *packet, size_t bytes)
{
    (void)pe;
    return ((const unsigned char *)packet)[bytes - 1] != 0xff;
}

bool gsh_inbox_post(void *client, const struct gsh_message *request, const char *payload,
                    char *address)
{
    static char result[GSHMEMI_PIECE_BYTES];
    (void)client;
    gsh_target_execute(request, address, payload, result);
    return request->offset % 3 != 0;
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
    gsh_target_open();
    char *word = gsh_xmalloc(8), *block = gsh_xmalloc(24);
    struct gsh_place start = {GSH_SEGMENT_HOST, 0};
    gsh_origin_request(0, gsh_message_at(GSHMEMI_OP_GET, start, 8), NULL, word);
    gsh_origin_request(0, gsh_message_at(GSHMEMI_OP_GET, start, 24), NULL, block);
    if (setjmp(rejected) == 0)
        deliver_all(data, size);
    gsh_target_close();
    gsh_origin_close();
    gsh_workers_close();
    free(word);
    free(block);
    return 0;
}
