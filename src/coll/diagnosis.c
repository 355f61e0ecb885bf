#include "coll/diagnosis.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "coll/call.h"
#include "transport/remote.h"

#define LOOK_EVERY GSH_SECOND
#define ANSWER_WITHIN GSH_SECOND

enum {
    MOST_ASKED =
        64, /* over the network: every waiting PE asks, and each question costs an endpoint */
    MOST_NAMED = 8
};

struct text {
    char letters[400];
    size_t length;
};

GSH_PRINTF(2) static void append(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t room = sizeof text->letters - text->length;
    int length = vsnprintf(text->letters + text->length, room, format, arguments);
    va_end(arguments);
    text->length += gsh_min((size_t)length, room - 1);
}

#define NAME_IN(names, index)                                                                      \
    ((index) < GSH_COUNT_OF(names) && (names)[index] ? (names)[index] : "?")

static void describe_buffer(struct text *text, const char *role, uint64_t name)
{
    size_t segment = (name >> GSH_NAME_OFFSET_BITS) - 1;
    const char *where = segment == GSH_SEGMENT_HOST  ? "heap"
                        : segment == GSH_SEGMENT_GPU ? "GPU heap"
                                                     : "globals";
    if (name)
        append(text, ", %s at %s+%#" PRIx64, role, where,
               name & ((1UL << GSH_NAME_OFFSET_BITS) - 1));
}

static void describe_reduction(struct text *text, const struct gsh_signature *call)
{
    static const char *const operators[] = {
        [GSH_and] = "and", [GSH_or] = "or",     [GSH_xor] = "xor", [GSH_max] = "max",
        [GSH_min] = "min", [GSH_prod] = "prod", [GSH_sum] = "sum", [GSH_avg] = "avg"};
    static const char *const types[] = {[GSH_i8] = "int8",
                                        [GSH_i16] = "int16",
                                        [GSH_i32] = "int32",
                                        [GSH_i64] = "int64",
                                        [GSH_u8] = "uint8",
                                        [GSH_u16] = "uint16",
                                        [GSH_u32] = "uint32",
                                        [GSH_u64] = "uint64",
                                        [GSH_float] = "float",
                                        [GSH_double] = "double",
                                        [GSH_half] = "half",
                                        [GSH_bfloat16] = "bfloat16",
                                        [GSH_longdouble] = "long double",
                                        [GSH_complexf] = "float complex",
                                        [GSH_complexd] = "double complex"};
    const char *type = NAME_IN(types, call->representation);
    /* These operations share the code of signed and unsigned integers. */
    bool signless = call->op != GSH_max && call->op != GSH_min && call->op != GSH_avg;
    append(text, " (%s of %s)", NAME_IN(operators, call->op), type + (signless && *type == 'u'));
}

static void describe(struct text *text, const struct gsh_signature *call)
{
    static const char *const patterns[] = {
        [GSHMEMI_SYNC] = "a barrier or sync",   [GSHMEMI_BROADCAST] = "a broadcast",
        [GSHMEMI_COLLECT] = "a collect",        [GSHMEMI_FCOLLECT] = "an fcollect",
        [GSHMEMI_ALLTOALL] = "an alltoall",     [GSHMEMI_ALLTOALLS] = "an alltoalls",
        [GSHMEMI_SCATTER] = "a scatter",        [GSHMEMI_GATHER] = "a gather",
        [GSHMEMI_REDUCE] = "a reduction",       [GSHMEMI_INCLUSIVE_SCAN] = "an inscan",
        [GSHMEMI_EXCLUSIVE_SCAN] = "an exscan", [GSHMEMI_REDUCE_SCATTER] = "a reduce_scatter"};
    if (call->pattern == GSH_AGREEMENT) {
        append(text, call->root == GSH_ABOUT_TEAMS ? "a team split" : "an allocation or a free");
        return;
    }
    append(text, "%s", NAME_IN(patterns, call->pattern));
    if (call->pattern >= GSHMEMI_REDUCE)
        describe_reduction(text, call);
    if (call->pattern != GSHMEMI_SYNC && call->pattern != GSHMEMI_COLLECT)
        append(text, " of %" PRIu64 " bytes", call->bytes);
    if (call->pattern == GSHMEMI_BROADCAST || call->pattern == GSHMEMI_SCATTER ||
        call->pattern == GSHMEMI_GATHER)
        append(text, " with root %d", call->root);
    if (call->stride)
        append(text, ", %" PRIu64 " bytes apart in dest", call->stride);
    describe_buffer(text, "dest", call->dest);
    describe_buffer(text, "source", call->source);
}

/* A PE's answer about one of its workspaces. */
struct answer {
    struct gsh_record record;
    int pe;
    /* Where the progress thread writes, at any time. Replies come in order, so `trailer` is last.
     */
    struct gsh_record landing;
    uint64_t trailer;
};

#define UNANSWERED UINT64_MAX

static void ask(const char *call, struct answer *answer, int pe, size_t workspace)
{
    struct gsh_place place = {GSH_SEGMENT_CONTROL,
                              workspace + offsetof(struct gsh_workspace, record)};
    const uint64_t *view = (const uint64_t *)gsh_place_view(place, pe);
    *answer = (struct answer){.record.calls = UNANSWERED, .pe = pe, .trailer = UNANSWERED};
    if (!view) {
        gsh_remote_get(call, &answer->landing, place, sizeof answer->landing, pe, GSH_NONBLOCKING);
        place.offset += offsetof(struct gsh_record, calls);
        gsh_remote_get(call, &answer->trailer, place, sizeof answer->trailer, pe, GSH_NONBLOCKING);
        gsh_remote_send();
        return;
    }
    uint64_t words[sizeof answer->record / sizeof *view];
    for (size_t i = 0; i < GSH_COUNT_OF(words); i++)
        words[i] = gsh_word_load(&view[i], 8);
    memcpy(&answer->landing, words, sizeof words);
    answer->trailer = answer->landing.calls;
}

/* A PE may be stopped or cut off, so this cannot be a quiet. If it returns false, an answer may
 * still come, and its memory must never be freed. */
static bool await_answers(struct answer *answers, size_t count)
{
    uint64_t deadline = gsh_wait_now() + ANSWER_WITHIN;
    bool all = true;
    for (size_t i = 0; i < count; i++) {
        struct gsh_wait wait = {0};
        while (gsh_word_load(&answers[i].trailer, 8) == UNANSWERED && gsh_wait_now() < deadline)
            gsh_wait_pause(&wait);
        if (gsh_word_load(&answers[i].trailer, 8) != UNANSWERED)
            answers[i].record = answers[i].landing;
        else
            all = false;
    }
    return all;
}

static bool read_record(const char *call, int pe, size_t workspace, struct gsh_record *record)
{
    struct answer *answer = gsh_xmalloc(sizeof *answer);
    ask(call, answer, pe, workspace);
    if (!await_answers(answer, 1))
        return false; /* NOLINT(clang-analyzer-unix.Malloc): the answer may yet be written */
    *record = answer->record;
    free(answer);
    return true;
}

void gsh_diagnose_difference(const struct gsh_vigil *vigil)
{
    int pe = gsh_group_pe(vigil->group, vigil->member);
    struct text mine = {0}, theirs = {0};
    struct gsh_record record;
    describe(&mine, &vigil->channel->own->record.signature);
    if (read_record(vigil->call, pe, vigil->channel->offset, &record))
        describe(&theirs, &record.signature);
    else
        append(&theirs, "another call, and no longer answers");
    gsh_error_fatal(vigil->call,
                    "this PE is in %s, but PE %d is in %s; all members must make the same calls "
                    "in the same order",
                    mine.letters, pe, theirs.letters);
}

/* The workspace of the latest slow wait lies in the start-up record, which has served its turn. */
static int64_t *slow_wait_note(void)
{
    struct gsh_workspace *start_up =
        gsh_control_of(gsh_symmetric.me, gsh_workspace_offset(GSH_START_UP));
    return &start_up->record.awaited;
}

static void note_wait(const struct gsh_vigil *vigil, int64_t awaited, int64_t workspace)
{
    __atomic_store_n(&vigil->channel->own->record.awaited, awaited, __ATOMIC_RELAXED);
    if (vigil->channel->index != GSH_START_UP)
        __atomic_store_n(slow_wait_note(), workspace, __ATOMIC_RELAXED);
}

void gsh_vigil_end_slow(struct gsh_vigil *vigil)
{
    note_wait(vigil, 0, 0);
}

void gsh_vigil_look(struct gsh_vigil *vigil)
{
    const struct gsh_channel *channel = vigil->channel;
    uint64_t now = gsh_wait_now();
    if (!vigil->next_look) {
        vigil->next_look = now + LOOK_EVERY;
        note_wait(vigil, vigil->member + 1, (int64_t)channel->index + 1);
    }
    if (now < vigil->next_look || vigil->member < 0 || channel->index == GSH_LAST_TEAM ||
        channel->index == GSH_START_UP)
        return;

    int pe = gsh_group_pe(vigil->group, vigil->member);
    struct gsh_record last, here;
    bool answers = read_record(vigil->call, pe, gsh_workspace_offset(GSH_LAST_TEAM), &last);
    vigil->next_look = answers ? now + LOOK_EVERY : UINT64_MAX;
    if (!answers || last.calls == 0 || !read_record(vigil->call, pe, channel->offset, &here) ||
        here.calls >= channel->own->record.calls)
        return;
    struct text mine = {0};
    describe(&mine, &channel->own->record.signature);
    gsh_error_fatal(vigil->call,
                    "this PE is in %s, but PE %d is in shmem_finalize or has left main; all "
                    "members must make the same calls in the same order",
                    mine.letters, pe);
}

/* Follows who waits for whom, since a large group is not asked in full. */
static int trace_wait(const struct gsh_vigil *vigil)
{
    int member = vigil->member < 0 ? vigil->group->me : vigil->member;
    struct gsh_record record;
    for (int hop = 0; hop < MOST_ASKED && vigil->group->size > MOST_ASKED; hop++) {
        if (!read_record(vigil->call, gsh_group_pe(vigil->group, member), vigil->channel->offset,
                         &record) ||
            record.calls < vigil->channel->own->record.calls || record.awaited <= 0 ||
            record.awaited > vigil->group->size)
            break;
        member = (int)record.awaited - 1;
    }
    return member;
}

static void say_where(struct text *text, const struct gsh_vigil *vigil, int pe)
{
    struct gsh_record note, elsewhere;
    if (!read_record(vigil->call, pe, gsh_workspace_offset(GSH_START_UP), &note) ||
        note.awaited <= 0 || note.awaited - 1 == (int64_t)vigil->channel->index ||
        (size_t)note.awaited > gsh_workspaces_of(GSH_SET_POOL).end ||
        !read_record(vigil->call, pe, gsh_workspace_offset((size_t)note.awaited - 1), &elsewhere))
        return;
    append(text, "; PE %d waits in ", pe);
    if (note.awaited - 1 == GSH_LAST_TEAM) {
        append(text, "shmem_finalize");
        return;
    }
    describe(text, &elsewhere.signature);
    append(text, " on another team, active set or pSync");
}

static int by_pe(const void *left, const void *right)
{
    return ((const struct answer *)left)->pe - ((const struct answer *)right)->pe;
}

static void name_pes(struct text *text, const struct answer *answers, size_t count, uint64_t calls)
{
    append(text, count > 1 ? "PEs" : "PE");
    for (size_t i = 0; i < gsh_min(count, MOST_NAMED); i++)
        append(text, "%s %d%s", i > 0 ? "," : "", answers[i].pe,
               answers[i].record.calls > calls ? " (which does not answer)" : "");
    if (count > MOST_NAMED)
        append(text, " and %zu more", count - MOST_NAMED);
}

void gsh_vigil_report(struct gsh_vigil *vigil)
{
    const struct gsh_group *group = vigil->group;
    const struct gsh_record *own = &vigil->channel->own->record;
    size_t room = (size_t)vigil->channel->ranks + MOST_ASKED, asked = 0, distant = 0, missing = 0;
    struct answer *answers = gsh_xcalloc(room, sizeof *answers);
    struct answer *absent = gsh_xcalloc(room, sizeof *absent);
    for (int i = 0, first = trace_wait(vigil); i < group->size && asked < room; i++) {
        int pe = gsh_group_pe(group, (first + i) % group->size);
        if (gsh_control_of(pe, 0) || distant++ < MOST_ASKED)
            ask(vigil->call, &answers[asked++], pe, vigil->channel->offset);
    }
    bool all_answered = await_answers(answers, asked);
    for (size_t i = 0; i < asked; i++)
        if (answers[i].record.calls < own->calls || answers[i].record.calls == UNANSWERED)
            absent[missing++] = (struct answer){.record = answers[i].record, .pe = answers[i].pe};
    qsort(absent, missing, sizeof *absent, by_pe);

    struct text text = {0};
    if (missing > 0)
        name_pes(&text, absent, missing, own->calls);
    else if (vigil->member >= 0)
        append(&text, "PE %d", gsh_group_pe(group, vigil->member));
    else
        append(&text, "other members");
    append(&text, missing > 0 ? " to arrive in " : " to go on in ");
    describe(&text, &own->signature);
    append(&text, " (call %" PRIu64 " of these %d PEs", own->calls, group->size);
    append(&text, asked < (size_t)group->size ? ", not all of which were asked)" : ")");
    if (missing > 0 && absent[0].record.calls != UNANSWERED)
        say_where(&text, vigil, absent[0].pe);
    free(absent);
    if (all_answered)
        free(answers);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): late answers may yet be written */
    gsh_wait_report(vigil->call, "%s", text.letters);
}
