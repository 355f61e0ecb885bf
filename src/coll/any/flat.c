/* Long collectives of a flat group, on host memory that the members cannot reach. In each round:
 *   1. A member copies into its stage what the others need of the next piece.
 *   2. Barrier.
 *   3. It reads the others' stages, straight into its dest or into its sums.
 * Rounds use the halves of the stage in turn, as barriers do their slots, so one barrier each is
 * enough. A member's own block is never staged.
 *
 * An allreduce is two-shot. A member reduces one slice of each piece, and that result travels in
 * the next round, in the place of the terms that it need not send to itself. */
#include "base/peer_copy.h"
#include "coll/any/any.h"
#include "coll/operands.h"
#include "team/stage.h"

#define SUMS_BYTES (8 * GSH_KIB) /* at a time, so that they stay in the first-level cache */
enum { SLICE_ALIGNMENT = 128 };

struct rounds {
    struct gsh_group *group;
    size_t stage; /* its offset in the control segment */
    size_t half;  /* from one to the other */
    size_t step;  /* the bytes of one block in a round */
};

static struct rounds open_rounds(struct gsh_group *group, size_t blocks)
{
    struct gsh_stage stage = gsh_stage_of(group);
    size_t half = stage.bytes / 2;
    return (struct rounds){group, gsh_control_offset(stage.start), half,
                           half / blocks / SLICE_ALIGNMENT * SLICE_ALIGNMENT};
}

static char *place(const struct rounds *rounds, int member, uint64_t epoch, int block)
{
    return gsh_control_of(gsh_group_pe(rounds->group, member),
                          rounds->stage + epoch % 2 * rounds->half + (size_t)block * rounds->step);
}

static char *to_post(const struct rounds *rounds, int block)
{
    return place(rounds, rounds->group->me, rounds->group->node_epoch + 1, block);
}

static const char *posted(const struct rounds *rounds, int member, int block)
{
    return place(rounds, member, rounds->group->node_epoch, block);
}

void gsh_any_move_flat(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    int me = group->me, members = group->size;
    bool splits = gsh_call_has(call, GSHMEMI_SPLITS);
    bool is_needed = members > 1 && !(gsh_call_has(call, GSHMEMI_TO_ROOT) && me == call->root);
    int blocks = !gsh_sends(call, me) || !is_needed ? 0 : splits ? members : 1;
    struct rounds rounds = open_rounds(group, splits ? (size_t)members : 1);
    for (size_t done = 0; done < call->bytes; done += rounds.step) {
        size_t bytes = gsh_min(rounds.step, call->bytes - done);
        for (int block = 0; block < blocks; block++)
            if (!splits || block != me)
                gsh_copy_for_peers(to_post(&rounds, block), gsh_source_for(call, block) + done,
                                   bytes);
        gsh_barrier_flat(group, 0);
        for (int i = 0; gsh_receives(call, me) && i < members; i++) {
            int sender = (me + i) % members;
            if (gsh_sends(call, sender))
                gsh_copy(gsh_dest_for(call, sender) + done,
                         sender == me ? gsh_source_for(call, me) + done
                                      : posted(&rounds, sender, splits ? me : 0),
                         bytes);
        }
    }
}

/* Combines `own` with the terms that the others have posted for this member, in rank order. */
static void fold(const struct gsh_call *call, const struct rounds *rounds, const char *own,
                 char *dest, size_t bytes)
{
    const struct gsh_operation *operation = call->operation;
    int me = call->group->me, members = call->group->size;
    char *sums = gsh_group_scratch(call->group), *wide = sums + SUMS_BYTES;
    size_t step = SUMS_BYTES / gsh_wide_size(call) * call->size;
    for (size_t done = 0; done < bytes; done += step) {
        size_t part = gsh_min(step, bytes - done), count = part / call->size;
        const char *total = NULL;
        for (int member = 0; member < members; member++) {
            const char *term = (member == me ? own : posted(rounds, member, me)) + done;
            if (operation->widen) {
                operation->widen(total ? wide : sums, term, count);
                term = total ? wide : sums;
            }
            char *sum = member + 1 < members || operation->widen ? sums : dest + done;
            if (total)
                operation->combine(sum, total, term, count);
            total = total ? sum : term;
        }
        total = gsh_operation_finish(operation, members, total, count, wide, dest + done);
        if (total != dest + done)
            gsh_copy(dest + done, total, part);
    }
}

/* What a member reduces in a round, as a span of source. It is empty once all is done. */
static struct gsh_span share_of(const struct gsh_call *call, const struct rounds *rounds,
                                size_t round, int member)
{
    bool splits = gsh_call_has(call, GSHMEMI_SPLITS);
    size_t piece = rounds->step * (splits ? 1 : (size_t)call->group->size);
    size_t start = gsh_min(round * piece, call->bytes), bytes = gsh_min(piece, call->bytes - start);
    struct gsh_span span = splits ? (struct gsh_span){gsh_block_offset(call, member), bytes}
                                  : gsh_slice(bytes, member, call->group->size);
    return (struct gsh_span){start + span.offset, span.bytes};
}

void gsh_any_reduce_flat(const struct gsh_call *call)
{
    struct gsh_group *group = call->group;
    int me = group->me, members = group->size;
    bool shares = !gsh_call_has(call, GSHMEMI_SPLITS) && members > 1;
    struct rounds rounds = open_rounds(group, (size_t)members);
    for (size_t round = 0;; round++) {
        bool is_past_end = share_of(call, &rounds, round, 0).bytes == 0;
        if (is_past_end && !shares)
            return;
        for (int member = 0; member < members; member++) {
            struct gsh_span terms = share_of(call, &rounds, round, member);
            if (member != me)
                gsh_copy_for_peers(to_post(&rounds, member), call->source + terms.offset,
                                   terms.bytes);
        }
        gsh_barrier_flat(group, 0);
        for (int i = 1; shares && round > 0 && i < members; i++) {
            int member = (me + i) % members;
            struct gsh_span result = share_of(call, &rounds, round - 1, member);
            gsh_copy(call->dest + result.offset, posted(&rounds, member, member), result.bytes);
        }
        if (is_past_end)
            return;
        struct gsh_span own = share_of(call, &rounds, round, me);
        char *dest = call->dest + (own.offset - (size_t)(gsh_source_for(call, me) - call->source));
        fold(call, &rounds, call->source + own.offset, dest, own.bytes);
        if (shares)
            gsh_copy_for_peers(to_post(&rounds, me), dest, own.bytes);
    }
}
