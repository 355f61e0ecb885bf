/* The kernel behind send and receive on streams. No block waits for another of its launch. */
#ifndef GSH_KERNELS_RUN_PIPE_CUH
#define GSH_KERNELS_RUN_PIPE_CUH

#include "run_transfer.cuh"

GSHMEMI_BEGIN

/* This block's stripe from a peer, and its slots, at their symmetric addresses. */
GSHMEMI_INLINE gsh_pipe_stripe *stripe_from(const gsh_pipe_command &command, int peer)
{
    return &command.pipes[peer].stripes[blockIdx.x];
}

GSHMEMI_INLINE char *slot_from(const gsh_pipe_command &command, int peer, uint64_t piece)
{
    size_t stripe = (size_t)peer * command.stripes + blockIdx.x;
    return command.slots + (stripe * GSH_PIPE_SLOTS + piece % GSH_PIPE_SLOTS) * command.piece_bytes;
}

GSHMEMI_INLINE void await_count(const gsh_pipe_command &command, uint64_t *count, uint64_t least)
{
    await_bits(command.call, GSHMEMI_WAITS_FOR_PE, command.pe, count, 8, GSHMEM_CMP_GE, least);
}

GSHMEMI_INLINE void tell_peer(const gsh_pipe_command &command, uint64_t *word, uint64_t value)
{
    update_bits(command.call, GSHMEMI_OP_STORE, word, 8, value, command.pe);
}

/* It is complete on return. */
template <gshmemi_op Op>
GSHMEMI_INLINE void move_piece(const gsh_pipe_command &command, char *dest, const char *source,
                               size_t bytes, int pe)
{
    __syncthreads();
    if (command.host_buffer)
        relay_row<block_scope>(command.call, Op, dest, source, bytes, pe);
    else if (bytes > 0)
        move_row<block_scope, Op>(command.call, dest, source, bytes, pe);
    quiet<block_scope>(command.call, GSHMEM_CTX_DEFAULT);
}

GSHMEMI_INLINE void send_piece(const gsh_pipe_command &command, uint64_t piece, const char *source,
                               size_t bytes)
{
    gsh_pipe_stripe *own = stripe_from(command, command.pe),
                    *far = stripe_from(command, state().me);
    if (threadIdx.x == 0) {
        if (piece >= GSH_PIPE_SLOTS)
            await_count(command, &own->freed, piece + 1 - GSH_PIPE_SLOTS);
        tell_peer(command, &far->lengths[piece % GSH_PIPE_SLOTS], command.bytes);
    }
    move_piece<GSHMEMI_OP_PUT>(command, slot_from(command, state().me, piece), source, bytes,
                               command.pe);
    if (threadIdx.x == 0)
        tell_peer(command, &far->arrived, piece + 1);
}

GSHMEMI_INLINE void receive_piece(const gsh_pipe_command &command, uint64_t piece, char *dest,
                                  size_t bytes)
{
    gsh_pipe_stripe *own = stripe_from(command, command.pe),
                    *far = stripe_from(command, state().me);
    if (threadIdx.x == 0) {
        await_count(command, &own->arrived, piece + 1);
        uint64_t sent = load_relaxed(&own->lengths[piece % GSH_PIPE_SLOTS], 8);
        if (sent != command.bytes)
            fail_on_sizes(command.call, command.pe, command.bytes, sent);
    }
    move_piece<GSHMEMI_OP_GET>(command, dest, slot_from(command, command.pe, piece), bytes,
                               state().me);
    if (threadIdx.x == 0)
        tell_peer(command, &far->freed, piece + 1);
}

/* Two launches at once could take the stripes in different orders. */
GSHMEMI_INLINE void take_end(const gsh_pipe_command &command)
{
    auto *end = &command.pipes[command.pe].ends[command.direction == GSHMEMI_OP_PUT];
    unsigned owner = atomicCAS(&end->owner, 0, command.token);
    require(owner == 0 || owner == command.token, command.call, GSHMEMI_PIPE_IN_USE, command.pe);
    fence_system();
}

/* After a fence. */
GSHMEMI_INLINE void give_back_end(const gsh_pipe_command &command)
{
    auto *end = &command.pipes[command.pe].ends[command.direction == GSHMEMI_OP_PUT];
    if (atomicInc(&end->blocks_done, gridDim.x - 1) == gridDim.x - 1) {
        fence_system();
        atomicExch(&end->owner, 0);
    }
}

GSHMEMI_END

extern "C" __global__ void __launch_bounds__(1024) gshmemi_pipe(gsh_pipe_command command)
{
    using namespace gshmemi;
    bool sends = command.direction == GSHMEMI_OP_PUT;
    gsh_pipe_stripe *stripe = stripe_from(command, command.pe);
    uint64_t *count = sends ? &stripe->sent : &stripe->received, piece = 0;
    if (threadIdx.x == 0) {
        take_end(command);
        piece = load_relaxed(count, 8);
    }
    piece = block_scope::share(piece);

    size_t offset = blockIdx.x * command.piece_bytes;
    do {
        size_t bytes = min(command.bytes - offset, command.piece_bytes);
        if (sends)
            send_piece(command, piece++, command.buffer + offset, bytes);
        else
            receive_piece(command, piece++, command.buffer + offset, bytes);
        offset += command.stripes * command.piece_bytes;
    } while (offset < command.bytes);

    if (threadIdx.x == 0) {
        *count = piece;
        drain_fifos();
        fence_system();
        give_back_end(command);
    }
}

#endif
