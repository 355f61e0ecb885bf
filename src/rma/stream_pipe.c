#include "rma/stream_pipe.h"

#include "rma/pipe.h"

/* GPU memory is not sparse, so pipes get narrower in larger jobs. */
#define ALL_SLOTS (32 * GSH_MIB)
#define LARGEST_PIECE (32 * GSH_KIB)
enum { SMALLEST_PIECE = 128 };

static struct gsh_pipe_command model;

static size_t slot_bytes(const struct gsh_pipe_command *shape)
{
    return (size_t)gsh_symmetric.n_pes * shape->stripes * GSH_PIPE_SLOTS * shape->piece_bytes;
}

static size_t pipe_bytes(void)
{
    return gsh_round_up((size_t)gsh_symmetric.n_pes * sizeof(struct gsh_gpu_pipe), 4 * GSH_KIB);
}

static struct gsh_pipe_command shape_for_job(void)
{
    struct gsh_pipe_command shape = {.stripes = GSH_PIPE_STRIPES, .piece_bytes = LARGEST_PIECE};
    while (slot_bytes(&shape) > ALL_SLOTS && shape.piece_bytes > SMALLEST_PIECE) {
        if (shape.stripes > 1)
            shape.stripes /= 2;
        else
            shape.piece_bytes /= 2;
    }
    return shape;
}

size_t gsh_stream_pipes_bytes(void)
{
    struct gsh_pipe_command shape = shape_for_job();
    return pipe_bytes() + gsh_round_up(slot_bytes(&shape), 4 * GSH_KIB);
}

void gsh_stream_pipes_open(char *memory)
{
    model = shape_for_job();
    model.pipes = (struct gsh_gpu_pipe *)memory;
    model.slots = memory + pipe_bytes();
    gsh_gpu->zero(memory, pipe_bytes());
}

int gsh_stream_pipe(struct gsh_stream_call call, enum gshmemi_op direction, void *buffer,
                    size_t bytes, int pe)
{
    static atomic_uint launches;
    int status = gsh_pipe_check(call.name, buffer, bytes, pe);
    if (status == 0)
        status = gsh_stream_check(call);
    if (status != 0)
        return status;
    struct gsh_pipe_command command = model;
    command.call = call.number;
    command.token = 2 * launches++ + 1;
    command.pe = pe;
    command.direction = direction;
    command.host_buffer = bytes > 0 && gsh_gpu->memory_at(buffer) == GSH_PAGEABLE;
    command.buffer = buffer;
    command.bytes = bytes;
    size_t pieces = gsh_max((bytes + model.piece_bytes - 1) / model.piece_bytes, 1);
    return gsh_stream_launch(call, true, GSH_KERNEL_PIPE, (unsigned)gsh_min(pieces, model.stripes),
                             GSH_GRID_THREADS, &command);
}
