/* alltoallv on the host. The members agree on the longest block, and so on the number of rounds.
 * In each round:
 *   1. A member puts the next piece of each block into its cell in the receiver's stage. The first
 *      follows the block's length, which the receiver compares with its own.
 *   2. Quiet and barrier.
 *   3. It copies its cells into dest.
 * Rounds use the halves of the stage in turn. */
#include "coll/any/any.h"
#include "coll/direct.h"
#include "rma/order.h"
#include "rma/transfer.h"
#include "team/agree.h"
#include "team/stage.h"

enum { DEST, SOURCE, HEADER_BYTES = 16 };

static size_t cell_bytes(const struct gsh_group *team)
{
    return gsh_stage_of(team).bytes / 2 / (size_t)team->size / HEADER_BYTES * HEADER_BYTES;
}

size_t gsh_alltoallv_piece(const struct gsh_group *team)
{
    return cell_bytes(team) - gsh_min(cell_bytes(team), HEADER_BYTES);
}

/* Call it for each member in order, with the same `packed`, which starts at 0. */
static struct gsh_span next_block(const struct gsh_any *any, int side, int member, size_t *packed)
{
    const size_t *offsets = any->blocks.offsets[side];
    size_t size = any->call.size, count = any->blocks.counts[side][member];
    size_t offset = offsets ? offsets[member] : *packed;
    *packed += count;
    return (struct gsh_span){offset * size, count * size};
}

static void send_pieces(const struct gsh_any *any, char *cell, size_t done, size_t piece)
{
    const struct gsh_group *team = any->call.group;
    char *data = cell + HEADER_BYTES;
    size_t packed = 0, offset = gsh_control_offset(data);
    for (int member = 0; member < team->size; member++) {
        struct gsh_span block = next_block(any, SOURCE, member, &packed);
        gsh_member_put(team, cell, &block.bytes, done == 0 ? sizeof block.bytes : 0, member);
        if (done >= block.bytes)
            continue;
        const char *source = any->call.source + block.offset + done;
        size_t bytes = gsh_min(piece, block.bytes - done);
        char *near = member == team->me ? NULL : gsh_control_of(gsh_group_pe(team, member), offset);
        if (near)
            gsh_rma_copy_for_peer(near, source, bytes);
        else
            gsh_member_put(team, data, source, bytes, member);
    }
}

struct gsh_mismatch gsh_alltoallv(const struct gsh_any *any)
{
    struct gsh_group *team = any->call.group;
    size_t members = (size_t)team->size, cell = cell_bytes(team), piece = cell - HEADER_BYTES;
    char *stage = gsh_stage_of(team).start;
    struct gsh_minmax longest = {0};
    for (size_t member = 0; member < members; member++)
        longest.greatest =
            gsh_max(longest.greatest, any->blocks.counts[SOURCE][member] * any->call.size);
    gsh_group_announce(team, (struct gsh_signature){.pattern = GSH_ALLTOALLV});
    gsh_barrier_minmax(team, &longest, 1);

    struct gsh_mismatch mismatch = {0};
    for (size_t done = 0, round = 0; round == 0 || done < longest.greatest; done += piece) {
        char *half = stage + round++ % 2 * members * cell;
        send_pieces(any, half + (size_t)team->me * cell, done, piece);
        gsh_rma_complete_all(any->call.name);
        gsh_barrier(team);
        for (size_t member = 0, packed = 0; member < members; member++) {
            struct gsh_span block = next_block(any, DEST, (int)member, &packed);
            size_t sent = gsh_word_from(stage + member * cell, sizeof sent);
            if (sent != block.bytes)
                mismatch = (struct gsh_mismatch){block.bytes, sent, (int)member};
            else if (done < sent)
                gsh_rma_copy(any->call.dest + block.offset + done,
                             half + member * cell + HEADER_BYTES, gsh_min(piece, sent - done));
        }
    }
    return mismatch;
}
