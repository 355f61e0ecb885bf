/* The kernels behind one-sided calls on streams. Each leaves its work complete, so the stream's
 * order is also the order at the target. */
#ifndef GSH_KERNELS_RUN_TRANSFER_CUH
#define GSH_KERNELS_RUN_TRANSFER_CUH

#include <gshmem/device/rma/order.cuh>
#include <gshmem/device/rma/transfer.cuh>
#include <gshmem/device/rma/wait.cuh>

#include "bulk_pipeline.cuh"
#include "commands.h"
#include "grid_scope.cuh"

GSHMEMI_BEGIN

/* Has the host move a row to or from a buffer that only it can reach. */
template <class Scope>
GSHMEMI_INLINE void relay_row(unsigned call, gshmemi_op direction, const char *dest,
                              const char *source, size_t bytes, int pe)
{
    bool puts = direction == GSHMEMI_OP_PUT;
    uint64_t head = head_of(call, direction, 0, false, pe) | 1ull << GSHMEMI_HEAD_CHECKED;
    const char *remote = puts ? dest : source, *local = puts ? source : dest;
    for (size_t offset = (size_t)Scope::rank() * GSHMEMI_PIECE_BYTES; offset < bytes;
         offset += (size_t)Scope::size() * GSHMEMI_PIECE_BYTES)
        post(take_slot(), head, remote + offset, piece_of(bytes - offset),
             (uintptr_t)local + offset);
}

GSHMEMI_INLINE void relay_rows(const gsh_transfer_command &command)
{
    for (size_t row = grid_scope::rank(); row < command.rows; row += grid_scope::size())
        relay_row<thread_scope>(
            command.call, command.direction, command.dest + (ptrdiff_t)row * command.dest_pitch,
            command.source + (ptrdiff_t)row * command.source_pitch, command.width, command.pe);
}

template <gshmemi_op Op>
GSHMEMI_INLINE void move_commanded_rows(const gsh_transfer_command &command)
{
    move_rows<grid_scope, Op>(command.call, command.dest, command.source, command.dest_pitch,
                              command.source_pitch, command.width, command.rows, command.pe);
}

/* A release and an acquire within the GPU, so the last block has seen what all others did. The
 * counter wraps to zero. */
GSHMEMI_INLINE bool finishes_last(uint32_t *counter)
{
    uint32_t earlier;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : GSHMEMI_AT(counter), "r"(gridDim.x - 1)
                 : "memory");
    return earlier == gridDim.x - 1;
}

/* Fences are cumulative, so the last block's quiet completes the whole grid's transfer. It also
 * covers the program's earlier kernels, and is the release before a signal. No block waits for
 * another, so any number of them may be resident. */
GSHMEMI_INLINE void complete_transfer(const gsh_transfer_command &command)
{
    __syncthreads();
    if (threadIdx.x != 0 || (command.counter && !finishes_last(command.counter)))
        return;
    quiet<thread_scope>(command.call, GSHMEM_CTX_DEFAULT);
    if (command.word) {
        update_bits(command.call, command.op, command.word, command.word_width, command.operand,
                    command.pe);
        drain_fifos();
    }
}

GSHMEMI_END

/* A bound of 1,024 threads holds a kernel to 64 registers. */
extern "C" __global__ void __launch_bounds__(1024) gshmemi_transfer(gsh_transfer_command command)
{
    using namespace gshmemi;
    if (command.host_buffer)
        relay_rows(command);
    else if (command.direction == GSHMEMI_OP_PUT)
        move_commanded_rows<GSHMEMI_OP_PUT>(command);
    else
        move_commanded_rows<GSHMEMI_OP_GET>(command);
    complete_transfer(command);
}

/* For one row of a mapped PE, on sm_90 and later. */
extern "C" __global__ void __launch_bounds__(1024)
    gshmemi_bulk_transfer(gsh_transfer_command command)
{
    using namespace gshmemi;
    bool puts = command.direction == GSHMEMI_OP_PUT;
    char *remote = mapped_view(puts ? command.dest : command.source, command.pe);
    copy_through_shared(puts ? remote : command.dest, puts ? command.source : remote,
                        command.width);
    complete_transfer(command);
}

/* One warp, so that all its threads can serve the inbox. */
extern "C" __global__ void __launch_bounds__(1024) gshmemi_wait(gsh_wait_command command)
{
    using namespace gshmemi;
    unsigned width = abs(command.type);
    for (size_t i = 0; i < command.count; i++) {
        if (command.status && command.status[i] != 0)
            continue;
        const char *word = (const char *)command.words + i * width;
        uint64_t value = command.values
                             ? load_relaxed((const char *)command.values + i * width, width)
                             : command.value;
        int comparison = command.type < 0 ? -command.cmp : command.cmp;
        await_bits<warp_scope>(command.call, GSHMEMI_WAITS_FOR_WORD, comparison, word, width,
                               comparison, value);
    }
}

#endif
