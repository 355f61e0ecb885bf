/* The kernels that drive many pipes at once: an exchange, and an alltoallv. A block has one stripe
 * of every pipe, and moves whichever piece can go now, so no message waits for another. */
#ifndef GSH_KERNELS_RUN_EXCHANGE_CUH
#define GSH_KERNELS_RUN_EXCHANGE_CUH

#include "run_pipe.cuh"

GSHMEMI_BEGIN

/* In shared memory. Only thread 0 changes it, once it has been filled. */
struct passage {
    gsh_gpu_message message;
    size_t offset; /* of this block's next piece */
};
constexpr size_t passed = ~(size_t)0;

GSHMEMI_INLINE gsh_pipe_command pipe_of(gsh_pipe_command pipes, const gsh_gpu_message &message)
{
    pipes.pe = message.pe;
    pipes.direction = message.sends ? GSHMEMI_OP_PUT : GSHMEMI_OP_GET;
    pipes.host_buffer = message.host_buffer;
    pipes.bytes = message.bytes;
    return pipes;
}

GSHMEMI_INLINE uint64_t *pieces_of(const gsh_pipe_command &pipes, const gsh_gpu_message &message)
{
    gsh_pipe_stripe *stripe = stripe_from(pipes, message.pe);
    return message.sends ? &stripe->sent : &stripe->received;
}

GSHMEMI_INLINE bool can_move(const gsh_pipe_command &pipes, const gsh_gpu_message &message)
{
    gsh_pipe_stripe *stripe = stripe_from(pipes, message.pe);
    uint64_t piece = load_relaxed(pieces_of(pipes, message), 8);
    return message.sends ? piece < load_relaxed(&stripe->freed, 8) + GSH_PIPE_SLOTS
                         : piece < load_relaxed(&stripe->arrived, 8);
}

/* For thread 0: waits for a piece that can move, the first after `last`. -1 once all have. */
GSHMEMI_OUTLINE int choose_passage(const gsh_pipe_command &pipes, passage *all, int count, int last)
{
    for (waiter wait;;) {
        int awaited = -1;
        for (int step = 1; step <= count; step++) {
            int index = (last + step) % count;
            passage &each = all[index];
            if (each.offset == passed)
                continue;
            bool is_next = each.message.after < 0 || all[each.message.after].offset == passed;
            /* An empty message is one piece, on the first stripe. */
            if (is_next && each.offset > 0 && each.offset >= each.message.bytes)
                each.offset = passed;
            else if (is_next && can_move(pipes, each.message))
                return index;
            else
                awaited = each.message.pe;
        }
        if (awaited < 0)
            return -1;
        wait.pause_for(pipes.call, [&] { return awaited; });
    }
}

GSHMEMI_INLINE void pass_all(const gsh_pipe_command &pipes, passage *all, int count)
{
    __syncthreads();
    for (int index = -1;;) {
        index = block_scope::share(threadIdx.x == 0 ? choose_passage(pipes, all, count, index) : 0);
        if (index < 0)
            return;
        passage each = all[index];
        uint64_t *pieces = pieces_of(pipes, each.message);
        uint64_t piece = block_scope::share(threadIdx.x == 0 ? load_relaxed(pieces, 8) : 0);
        size_t bytes = min(each.message.bytes - each.offset, pipes.piece_bytes);
        char *data = each.message.buffer + each.offset;
        if (each.message.sends)
            send_piece(pipe_of(pipes, each.message), piece, data, bytes);
        else
            receive_piece(pipe_of(pipes, each.message), piece, data, bytes);
        if (threadIdx.x == 0) {
            *pieces = piece + 1;
            all[index].offset += pipes.stripes * pipes.piece_bytes;
        }
    }
}

/* Side 0 receives from the member that lies `distance` back, and side 1 sends to the one ahead. */
GSHMEMI_INLINE gsh_gpu_message block_of(const gsh_alltoallv_command &command, int side,
                                        int distance)
{
    int member = (command.me + (side ? distance : command.size - distance)) % command.size;
    const size_t *counts = command.counts[side], *offsets = command.offsets[side];
    size_t offset = offsets ? offsets[member] : 0, size = command.element_bytes;
    for (int earlier = 0; !offsets && earlier < member; earlier++)
        offset += counts[earlier];
    require_length(command.pipes.call, product(counts[member] | offset, size));
    int position = command.start + member * command.stride;
    return {command.buffers[side] + offset * size, counts[member] * size,
            command.in_node ? state().node_pes[position] : position, -1, side == 1};
}

GSHMEMI_END

extern "C" __global__ void __launch_bounds__(GSH_MOST_COLLECTIVE_THREADS)
    gshmemi_exchange(const __grid_constant__ gsh_exchange_command command)
{
    using namespace gshmemi;
    __shared__ passage all[GSH_MOST_MESSAGES];
    if ((int)threadIdx.x < command.count) {
        gsh_gpu_message message = command.messages[threadIdx.x];
        all[threadIdx.x] = {message, blockIdx.x * command.pipes.piece_bytes};
        if (message.after < 0)
            take_end(pipe_of(command.pipes, message));
    }
    pass_all(command.pipes, all, command.count);
    if (threadIdx.x != 0)
        return;
    drain_fifos();
    fence_system();
    for (int i = 0; i < command.count; i++)
        if (all[i].message.after < 0)
            give_back_end(pipe_of(command.pipes, all[i].message));
}

/* All members take the same distances together, so each send meets its receive. */
extern "C" __global__ void __launch_bounds__(GSH_MOST_COLLECTIVE_THREADS)
    gshmemi_alltoallv(const __grid_constant__ gsh_alltoallv_command command)
{
    using namespace gshmemi;
    __shared__ passage all[GSH_MOST_MESSAGES];
    for (int first = 0; first < command.size; first += GSH_MOST_MESSAGES / 2) {
        int count = min(2 * (command.size - first), (int)GSH_MOST_MESSAGES);
        if ((int)threadIdx.x < count)
            all[threadIdx.x] = {block_of(command, threadIdx.x % 2, first + threadIdx.x / 2),
                                blockIdx.x * command.pipes.piece_bytes};
        pass_all(command.pipes, all, count);
    }
    if (threadIdx.x == 0)
        drain_fifos();
}

#endif
