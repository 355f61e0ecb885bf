#include "rma/stream_engines.h"

#include "base/error.h"
#include "base/settings.h"
#include "gpu/stream_counters.h"
#include "heap/gpu_segment.h"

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

/* Native atomics stand for NVLink. Across PCIe the bus is the limit, and a plain kernel meets it.
 */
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

static unsigned blocks_for(const struct gsh_transfer_command *command, size_t bytes_per_block)
{
    if (command->host_buffer)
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

int gsh_stream_enqueue(struct gsh_stream_call call, struct gsh_transfer_command command,
                       enum gsh_memory_kind local)
{
    size_t rows = command.rows;
    command.call = call.number;
    command.host_buffer = rows > 0 && local == GSH_PAGEABLE;
    if ((rows > 0 || command.word) && command.width >= gsh_settings.copy_engine) {
        offer_to_copy_engine(call, &command);
        if (command.rows == 0 && !command.word)
            return 0;
    }
    return launch(call, command.rows == rows, command, local);
}
