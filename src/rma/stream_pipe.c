#include "rma/stream_pipe.h"

#include "base/error.h"

/* GPU memory is not sparse, so pipes get narrower in larger jobs. */
#define ALL_SLOTS (32 * GSH_MIB)
#define LARGEST_PIECE (32 * GSH_KIB)
enum { SMALLEST_PIECE = 128 };

static struct gsh_pipe_command model;

static size_t slot_bytes(const struct gsh_pipe_command *shape)
{
    return (size_t)gsh_symmetric.n_pes * shape->stripes * GSH_PIPE_SLOTS * shape->piece_bytes;
}

size_t gsh_stream_pipes_head_bytes(void)
{
    return gsh_round_up((size_t)gsh_symmetric.n_pes * sizeof(struct gsh_gpu_pipe), 4 * GSH_KIB);
}

static struct gsh_pipe_command shape_within(size_t bytes)
{
    struct gsh_pipe_command shape = {.stripes = GSH_PIPE_STRIPES, .piece_bytes = LARGEST_PIECE};
    while (slot_bytes(&shape) > bytes && shape.piece_bytes > SMALLEST_PIECE) {
        if (shape.stripes > 1)
            shape.stripes /= 2;
        else
            shape.piece_bytes /= 2;
    }
    return shape;
}

size_t gsh_stream_pipes_bytes(void)
{
    struct gsh_pipe_command shape = shape_within(ALL_SLOTS);
    return gsh_stream_pipes_head_bytes() + gsh_round_up(slot_bytes(&shape), 4 * GSH_KIB);
}

struct gsh_pipe_command gsh_stream_pipes_lay_out(char *memory, size_t room)
{
    struct gsh_pipe_command pipes = shape_within(room);
    pipes.pipes = (struct gsh_gpu_pipe *)memory;
    pipes.slots = memory + gsh_stream_pipes_head_bytes();
    gsh_gpu->zero(memory, gsh_stream_pipes_head_bytes());
    return pipes;
}

void gsh_stream_pipes_open(char *memory)
{
    model = gsh_stream_pipes_lay_out(memory, ALL_SLOTS);
}

static struct gsh_pipe_command command_for(struct gsh_stream_call call)
{
    static atomic_uint launches;
    struct gsh_pipe_command command = model;
    command.call = call.number;
    command.token = 2 * launches++ + 1;
    return command;
}

static bool is_pageable(const void *buffer, size_t bytes)
{
    return bytes > 0 && gsh_gpu->memory_at(buffer) == GSH_PAGEABLE;
}

static unsigned stripes_for(size_t bytes)
{
    size_t pieces = gsh_max((bytes + model.piece_bytes - 1) / model.piece_bytes, 1);
    return (unsigned)gsh_min(pieces, model.stripes);
}

int gsh_stream_pipe(struct gsh_stream_call call, enum gshmemi_op direction, void *buffer,
                    size_t bytes, int pe)
{
    int status = gsh_pipe_check(call.name, buffer, bytes, pe);
    if (status == 0)
        status = gsh_stream_check(call);
    if (status != 0)
        return status;
    struct gsh_pipe_command command = command_for(call);
    command.pe = pe;
    command.direction = direction;
    command.host_buffer = is_pageable(buffer, bytes);
    command.buffer = buffer;
    command.bytes = bytes;
    return gsh_stream_launch(call, true, GSH_KERNEL_PIPE, stripes_for(bytes), GSH_GRID_THREADS,
                             &command);
}

int gsh_stream_exchange(struct gsh_stream_call call, GSH_EXCHANGE_PARAMETERS)
{
    int status = gsh_exchange_check(call.name, sends, send_count, receives, receive_count);
    if (status == 0)
        status = gsh_stream_check(call);
    size_t count = send_count + receive_count, longest = 0;
    if (status == 0 && count > GSH_MOST_MESSAGES)
        status = gsh_error(GSHMEM_ERR_INVALID, call.name,
                           "a stream takes %d messages at once, not %zu; split them, or use "
                           "gshmem_any_alltoallv_on_stream",
                           GSH_MOST_MESSAGES, count);
    if (status != 0 || count == 0)
        return status;
    struct gsh_exchange_command command = {command_for(call), .count = (int)count};
    for (size_t i = 0; i < count; i++) {
        bool is_send = i < send_count;
        gshmem_message_t given = is_send ? sends[i] : receives[i - send_count];
        struct gsh_gpu_message *message = &command.messages[i];
        *message = (struct gsh_gpu_message){
            given.buffer, given.bytes,   given.pe,
            -1,           (char)is_send, (char)is_pageable(given.buffer, given.bytes)};
        for (size_t earlier = is_send ? 0 : send_count; earlier < i; earlier++)
            if (command.messages[earlier].pe == given.pe)
                message->after = (short)earlier;
        longest = gsh_max(longest, given.bytes);
    }
    return gsh_stream_launch(call, true, GSH_KERNEL_EXCHANGE, stripes_for(longest),
                             GSH_GRID_THREADS, &command);
}
