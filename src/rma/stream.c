#include "rma/stream.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/settings.h"
#include "heap/checks.h"
#include "heap/gpu_segment.h"
#include "rma/atomic.h"
#include "transport/network.h"

/* A block of the plain kernel has four 16-byte loads in flight for each thread. */
enum { PLAIN_BYTES = GSH_GRID_THREADS * 64, BULK_THREADS = 32, BLOCKS_PER_MULTIPROCESSOR = 4 };

/* Twice what NVLink holds in flight, at 450 GB/s and 2 us. More blocks would only take room. */
#define MOST_IN_FLIGHT_TO_A_PEER (2 * GSH_MIB)

/* NULL unless this GPU maps that PE's copy. */
static char *mapped(const void *address, int pe)
{
    struct gsh_place place;
    bool on_gpu = gsh_segments_find(address, 1, &place) && place.segment == GSH_SEGMENT_GPU;
    return on_gpu ? gsh_place_view(place, pe) : NULL;
}

/* Where this GPU has the two sides. False unless they are one row that it can copy directly. */
static bool find_direct_row(const struct gsh_transfer_command *command, char **to,
                            const char **from)
{
    if (command->rows != 1 || command->host_buffer)
        return false;
    bool puts = command->direction == GSHMEMI_OP_PUT;
    *to = puts ? mapped(command->dest, command->pe) : command->dest;
    *from = puts ? command->source : mapped(command->source, command->pe);
    return *to && *from;
}

static bool was_accepted(const char *call, const char *failure)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (failure && !atomic_flag_test_and_set(&warned))
        gsh_error_warn(call, "%s; using a kernel in spite of GSHMEM_COPY_ENGINE", failure);
    return !failure;
}

/* Takes out of the command whatever it could enqueue. The driver fences before it writes a word,
 * so a signal follows its data. */
static void offer_to_copy_engine(struct gsh_stream_call call, struct gsh_transfer_command *command)
{
    char *to;
    const char *from;
    /* A single word may be a flag, and a copy could tear it. */
    if (command->width > sizeof(uint64_t) && find_direct_row(command, &to, &from) &&
        was_accepted(call.name, gsh_gpu->streams->copy(to, from, command->width, call.stream)))
        command->rows = 0;
    if (command->rows > 0 || !command->word || command->op != GSHMEMI_OP_STORE ||
        command->word_width < sizeof(uint32_t))
        return;
    char *word = mapped(command->word, command->pe);
    if (word && was_accepted(call.name, gsh_gpu->streams->write(word, command->operand,
                                                                command->word_width, call.stream)))
        command->word = NULL;
}

/* Only NVLink gains, and native atomics are the sign of it. A plain kernel saturates PCIe. */
static bool suits_bulk_copies(const struct gsh_transfer_command *command,
                              enum gsh_memory_kind local)
{
    char *to;
    const char *from;
    return gsh_gpu->info.major >= 9 && local == GSH_DEVICE &&
           command->width >= gsh_max(gsh_settings.bulk_copy, 16) &&
           gsh_gpu_segment_reach(command->pe) == GSH_GPU_ATOMICS &&
           find_direct_row(command, &to, &from) && ((uintptr_t)to - (uintptr_t)from) % 16 == 0;
}

static bool goes_by_gpudirect(const struct gsh_transfer_command *command)
{
    struct gsh_place dest, source;
    return gsh_network_is_one_sided && command->rows == 1 &&
           gsh_gpu_segment_reach(command->pe) == GSH_GPU_UNREACHABLE &&
           gsh_segments_find(command->dest, command->width, &dest) &&
           gsh_segments_find(command->source, command->width, &source) &&
           dest.segment == GSH_SEGMENT_GPU && source.segment == GSH_SEGMENT_GPU &&
           gsh_network_can_reach(dest, command->width) &&
           gsh_network_can_reach(source, command->width);
}

static unsigned blocks_for(const struct gsh_transfer_command *command, size_t bytes_per_block)
{
    if (command->host_buffer || goes_by_gpudirect(command))
        return 1;
    size_t most = (size_t)gsh_gpu->info.multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    if (command->pe != gsh_symmetric.me)
        most = gsh_min(most, MOST_IN_FLIGHT_TO_A_PEER / bytes_per_block);
    size_t bytes = gsh_product(command->width, command->rows);
    return (unsigned)gsh_min(gsh_max(bytes / bytes_per_block, 1), most);
}

static int launch(struct gsh_stream_call call, bool is_first, struct gsh_transfer_command command,
                  enum gsh_memory_kind local)
{
    bool bulk = suits_bulk_copies(&command, local);
    enum gsh_gpu_kernel kernel = bulk ? GSH_KERNEL_BULK_TRANSFER : GSH_KERNEL_TRANSFER;
    unsigned threads = bulk ? BULK_THREADS : command.rows ? GSH_GRID_THREADS : 1;
    unsigned blocks = blocks_for(&command, bulk ? GSH_BULK_BYTES : PLAIN_BYTES);
    if (blocks > 1 && command.word)
        command.counter = gsh_stream_counter(call.stream);
    if (blocks == 1 || !command.word || command.counter)
        return gsh_stream_launch(call, is_first, kernel, blocks, threads, &command);

    /* Without a counter, only the end of the launch tells that all blocks are done. */
    struct gsh_transfer_command signal = command;
    signal.rows = 0;
    command.word = NULL;
    int status = gsh_stream_launch(call, is_first, kernel, blocks, threads, &command);
    return status != 0 ? status
                       : gsh_stream_launch(call, false, GSH_KERNEL_TRANSFER, 1, 1, &signal);
}

/* Picks the engine for a checked transfer: copy engines if the user asks, else bulk copies if it is
 * large, else a kernel's loads and stores. A kernel is one launch, signal included. */
static int enqueue(struct gsh_stream_call call, struct gsh_transfer_command command)
{
    size_t rows = command.rows;
    const void *buffer = command.direction == GSHMEMI_OP_PUT ? command.source : command.dest;
    enum gsh_memory_kind local = rows ? gsh_gpu->memory_at(buffer) : GSH_DEVICE;
    command.call = call.number;
    command.host_buffer = rows > 0 && local == GSH_PAGEABLE;
    if ((rows > 0 || command.word) && command.width >= gsh_settings.copy_engine) {
        offer_to_copy_engine(call, &command);
        if (command.rows == 0 && !command.word)
            return 0;
    }
    return launch(call, command.rows == rows, command, local);
}

static int check_target(struct gsh_stream_call call, int pe)
{
    int status = pe == GSH_REFUSED_PE ? GSHMEM_ERR_INVALID : gsh_check_pe(call.name, pe);
    return status != 0 ? status : gsh_stream_check(call);
}

static int add_rows(const char *call, struct gsh_transfer_command *command, void *dest,
                    const void *source, struct gsh_strides strides)
{
    bool put = command->direction == GSHMEMI_OP_PUT;
    struct gsh_rows rows;
    if (strides.block == 0 || strides.blocks == 0)
        return 0;
    int status = gsh_check_rows(call, put, dest, source, strides, &rows);
    if (status != 0)
        return status;
    command->dest = rows.dest;
    command->source = rows.source;
    command->dest_pitch = rows.dest_pitch;
    command->source_pitch = rows.source_pitch;
    command->width = rows.width;
    command->rows = rows.count;
    return 0;
}

static int add_word(const char *call, struct gsh_transfer_command *command, const char *name,
                    void *word, struct gsh_word_op action)
{
    struct gsh_place place;
    command->word = word;
    command->op = action.op;
    command->word_width = action.width;
    command->operand = action.operand;
    return gsh_check_words(call, name, word, 1, action.width, &place);
}

int gsh_stream_transfer(struct gsh_stream_call call, enum gshmemi_op direction, void *dest,
                        const void *source, struct gsh_strides strides, int pe)
{
    struct gsh_transfer_command command = {.pe = pe, .direction = direction};
    int status = check_target(call, pe);
    if (status == 0)
        status = add_rows(call.name, &command, dest, source, strides);
    return status != 0 || command.rows == 0 ? status : enqueue(call, command);
}

int gsh_stream_put_signal(struct gsh_stream_call call, void *dest, const void *source, size_t bytes,
                          uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)
{
    struct gsh_transfer_command command = {.pe = pe, .direction = GSHMEMI_OP_PUT};
    int status = check_target(call, pe);
    if (status == 0)
        status = gsh_check_signal_op(call.name, sig_op);
    if (status == 0)
        status =
            add_word(call.name, &command, "sig_addr", sig_addr, gsh_signal_action(signal, sig_op));
    if (status == 0)
        status = add_rows(call.name, &command, dest, source, GSH_CONTIGUOUS(bytes, 1));
    return status != 0 ? status : enqueue(call, command);
}

int gsh_stream_update(struct gsh_stream_call call, enum gshmemi_op op, void *dest,
                      const void *operand, unsigned width, int pe)
{
    struct gsh_transfer_command command = {.pe = pe};
    int status = check_target(call, pe);
    if (status == 0)
        status = add_word(call.name, &command, "dest", dest,
                          (struct gsh_word_op){op, width, gsh_word_from(operand, width), 0});
    return status != 0 ? status : enqueue(call, command);
}

int gsh_stream_quiet(struct gsh_stream_call call)
{
    int status = gsh_stream_check(call);
    return status != 0 ? status : enqueue(call, (struct gsh_transfer_command){0});
}

int gsh_stream_wait(struct gsh_stream_call call, const struct gsh_wait_set *set)
{
    struct gsh_place place;
    int status = gsh_stream_check(call);
    if (status != 0 || set->count == 0)
        return status;
    status = gsh_check_wait_set(call.name, set, &place);
    if (status != 0)
        return status;
    if ((set->status && gsh_gpu->memory_at(set->status) == GSH_PAGEABLE) ||
        (set->vector && gsh_gpu->memory_at(set->values) == GSH_PAGEABLE))
        return gsh_error(GSHMEM_ERR_INVALID, call.name,
                         "on a stream, status and cmp_values must be in GPU or pinned memory");
    struct gsh_wait_command command = {
        .call = call.number,
        .type = set->type,
        .cmp = set->cmp,
        .words = set->ivars,
        .count = set->count,
        .status = set->status,
        .values = set->vector ? set->values : NULL,
        .value = set->vector ? 0 : gsh_word_from(set->values, (size_t)abs(set->type))};
    return gsh_stream_launch(call, true, GSH_KERNEL_WAIT, 1, 32, &command);
}
