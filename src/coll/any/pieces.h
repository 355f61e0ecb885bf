/* Cutting a call into pieces that fit a stage, for the host and for streams. A piece takes the same
 * range of every block. */
#ifndef GSH_COLL_ANY_PIECES_H
#define GSH_COLL_ANY_PIECES_H

#include "coll/call.h"
#include "team/stage.h"

struct gsh_piece {
    struct gsh_call call; /* on the stage */
    /* Into the stage before it, and out after it. Their width counts the program's bytes. */
    struct gsh_rows in, out;
};

/* The piece from `offset` on. With an operation `as`, the stage holds elements of that type. */
static inline struct gsh_piece gsh_piece_at(const struct gsh_call *whole, size_t offset,
                                            struct gsh_stage stage, const struct gsh_operation *as)
{
    enum { ALIGNMENT = 16 };
    size_t members = (size_t)whole->group->size, size = as ? as->size : whole->size;
    size_t sources = gsh_call_has(whole, GSHMEMI_SPLITS) ? members : 1;
    size_t dests = gsh_call_has(whole, GSHMEMI_JOINS) ? members : 1;
    size_t source_rows = gsh_call_has(whole, GSHMEMI_IN_PLACE) ? 0 : sources;
    size_t room = stage.bytes / (source_rows + dests) / ALIGNMENT * ALIGNMENT;

    struct gsh_call call = *whole;
    call.count = gsh_min(room / size, whole->count - offset / whole->size);
    call.size = size;
    call.bytes = call.count * size;
    call.operation = as ? as : whole->operation;
    call.source = stage.start;
    call.dest = stage.start + source_rows * room;
    size_t width = call.count * whole->size;
    ptrdiff_t staged = (ptrdiff_t)call.bytes, given = (ptrdiff_t)whole->bytes;
    struct gsh_piece piece = {call, .in.width = width, .out.width = width};
    if (gsh_sends(whole, whole->group->me))
        piece.in =
            (struct gsh_rows){stage.start, whole->source + offset, staged, given, width, sources};
    if (gsh_receives(whole, whole->group->me))
        piece.out = (struct gsh_rows){whole->dest + offset, call.dest, given, staged, width, dests};
    return piece;
}

#endif
