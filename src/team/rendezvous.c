/* An agreement is a gather and a broadcast, through the group's lowest PE. A member sends its next
 * question only after the answer to its last, so one letter each way is enough for a pair.
 *
 * An id names the PE that made it. Each member posts its rank on that PE's board, and reads the
 * board until all ranks are there. */
#include "team/rendezvous.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/wait.h"
#include "rma/transfer.h"

struct letter {
    uint64_t number; /* of letters so far; written last */
    struct gsh_minmax pairs[GSH_RENDEZVOUS_PAIRS];
    uint64_t answered; /* private to the leader */
};

struct letters {
    struct letter question, answer;
};
_Static_assert(sizeof(struct letters) + sizeof(uint64_t) == GSH_RENDEZVOUS_BYTES_PER_PE,
               "the table has two letters and a word of the board for each PE");

/* An id is a serial number and a PE. A word of the board is that number, a size and a rank. */
enum { FIELD_BITS = 22, SERIAL_BITS = 64 - 2 * FIELD_BITS };
#define FIELD(word, index) ((int)((word) >> (index)*FIELD_BITS & ((1u << FIELD_BITS) - 1)))

static size_t offset_of_letters(int pe)
{
    return GSH_CONTROL_RENDEZVOUS + (size_t)pe * sizeof(struct letters);
}

static struct letters *letters_from(int pe)
{
    return (void *)(gsh_symmetric.segments[GSH_SEGMENT_CONTROL].base + offset_of_letters(pe));
}

static void send(int pe, size_t which, const struct letter *letter)
{
    struct gsh_place number = {GSH_SEGMENT_CONTROL, offset_of_letters(gsh_symmetric.me) + which};
    struct gsh_place pairs = {GSH_SEGMENT_CONTROL, number.offset + offsetof(struct letter, pairs)};
    struct letter *mapped = gsh_control_of(pe, number.offset);
    if (mapped) {
        memcpy(mapped->pairs, letter->pairs, sizeof letter->pairs);
        gsh_word_store(&mapped->number, 8, letter->number);
    } else {
        gsh_remote_notify(pairs, letter->pairs, sizeof letter->pairs, number,
                          (struct gsh_word_op){GSHMEMI_OP_STORE, 8, letter->number, 0}, pe);
        gsh_remote_send();
    }
}

static void await(const char *call, const struct letter *letter, uint64_t number, int pe)
{
    for (struct gsh_wait wait = {0}; gsh_word_load(&letter->number, 8) != number;)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "PE %d to make the same team", pe);
}

static void ask(const char *call, int leader, struct letter *mine)
{
    const struct letter *answer = &letters_from(leader)->answer;
    mine->number = gsh_word_load(&answer->number, 8) + 1;
    send(leader, offsetof(struct letters, question), mine);
    await(call, answer, mine->number, leader);
    memcpy(mine->pairs, answer->pairs, sizeof mine->pairs);
}

static void answer_all(const char *call, const struct gsh_group *group, struct letter *all)
{
    for (int member = 0; member < group->size; member++) {
        int pe = gsh_group_pe(group, member);
        struct letter *question = &letters_from(pe)->question;
        if (member == group->me)
            continue;
        await(call, question, ++question->answered, pe);
        gsh_minmax_widen(all->pairs, all->pairs, question->pairs, GSH_RENDEZVOUS_PAIRS);
    }
    for (int member = 0; member < group->size; member++) {
        int pe = gsh_group_pe(group, member);
        all->number = letters_from(pe)->question.answered;
        if (member != group->me)
            send(pe, offsetof(struct letters, answer), all);
    }
}

void gsh_rendezvous_minmax(const char *call, const struct gsh_group *group,
                           struct gsh_minmax *pairs, size_t count)
{
    int leader = gsh_symmetric.me;
    for (int member = 0; member < group->size; member++)
        leader = gsh_group_pe(group, member) < leader ? gsh_group_pe(group, member) : leader;
    struct letter letter = {0};
    memcpy(letter.pairs, pairs, count * sizeof *pairs);
    if (leader == gsh_symmetric.me)
        answer_all(call, group, &letter);
    else
        ask(call, leader, &letter);
    memcpy(pairs, letter.pairs, count * sizeof *pairs);
}

uint64_t gsh_rendezvous_new_id(void)
{
    static atomic_uint made;
    uint64_t serial = made++ % ((1u << SERIAL_BITS) - 1) + 1;
    return serial << FIELD_BITS | (uint64_t)gsh_symmetric.me;
}

static struct gsh_place on_board(int pe)
{
    return (struct gsh_place){GSH_SEGMENT_CONTROL, offset_of_letters(gsh_symmetric.n_pes) +
                                                       (size_t)pe * sizeof(uint64_t)};
}

static void post(const char *call, uint64_t id, uint64_t word)
{
    gsh_route route = gsh_route_to(FIELD(id, 0), GSH_OWN_CONNECTION);
    gsh_rma_write(call, on_board(gsh_symmetric.me), &word, sizeof word, route, GSH_BLOCKING);
    gsh_remote_complete(call, route);
}

/* Returns the first rank that is absent, or `size`. */
static int read_board(const char *call, uint64_t id, int size, uint64_t *board, int *pes)
{
    gsh_rma_read(call, board, on_board(0), (size_t)gsh_symmetric.n_pes * sizeof *board,
                 gsh_route_to(FIELD(id, 0), GSH_OWN_CONNECTION), GSH_BLOCKING);
    for (int pe = 0; pe < gsh_symmetric.n_pes; pe++) {
        if (FIELD(board[pe], 2) != FIELD(id, 1))
            continue;
        int rank = FIELD(board[pe], 0);
        if (FIELD(board[pe], 1) != size)
            gsh_error_fatal(call, "the team has %d members here, and %d on PE %d", size,
                            FIELD(board[pe], 1), pe);
        if (pes[rank] >= 0 && pes[rank] != pe)
            gsh_error_fatal(call, "PEs %d and %d both claim rank %d; give each team its own id",
                            pes[rank], pe, rank);
        pes[rank] = pe;
    }
    int absent = 0;
    while (absent < size && pes[absent] >= 0)
        absent++;
    return absent;
}

void gsh_rendezvous_find(const char *call, uint64_t id, int rank, int size, int *pes)
{
    uint64_t serial = id >> FIELD_BITS;
    if (serial == 0 || serial >> SERIAL_BITS || FIELD(id, 0) >= gsh_symmetric.n_pes)
        gsh_error_fatal(call,
                        "%#lx is no team id of this job; make one, and send it to all members", id);
    if (size < 1 || size > gsh_symmetric.n_pes || rank < 0 || rank >= size)
        gsh_error_fatal(call, "rank %d of %d does not fit a job of %d PEs", rank, size,
                        gsh_symmetric.n_pes);
    post(call, id, (serial << FIELD_BITS | (uint64_t)size) << FIELD_BITS | (uint64_t)rank);
    uint64_t *board = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *board);
    memset(pes, -1, (size_t)size * sizeof *pes);
    struct gsh_wait wait = {0};
    for (int absent; (absent = read_board(call, id, size, board, pes)) < size;)
        if (gsh_wait_pause(&wait))
            gsh_wait_report(call, "rank %d to join the team", absent);
    free(board);
}

void gsh_rendezvous_leave(const char *call, uint64_t id)
{
    post(call, id, 0);
}
