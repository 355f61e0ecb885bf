#include "rma/stream.h"

#include <stdlib.h>

#include "base/error.h"
#include "heap/checks.h"
#include "rma/atomic.h"
#include "rma/stream_engines.h"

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

static int enqueue(struct gsh_stream_call call, struct gsh_transfer_command command)
{
    const void *local = command.direction == GSHMEMI_OP_PUT ? command.source : command.dest;
    return gsh_stream_enqueue(call, command, command.rows ? gsh_gpu->memory_at(local) : GSH_DEVICE);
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
