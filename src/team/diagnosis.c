#include "team/diagnosis.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "commands.h"
#include "transport/remote.h"

#define LOOK_EVERY GSH_SECOND
#define ANSWER_WITHIN GSH_SECOND

/* Over the network every waiting PE asks, and each question costs an endpoint. */
enum { MOST_ASKED = 64, MOST_NAMED = 8, PAUSES_PER_LOOK = 256 };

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
                                        [GSH_complexd] = "double complex",
                                        [GSH_e4m3] = "FP8 E4M3",
                                        [GSH_e5m2] = "FP8 E5M2"};
    const char *type = NAME_IN(types, call->representation);
    /* These operations share the code of signed and unsigned integers. */
    bool signless = call->op != GSH_max && call->op != GSH_min && call->op != GSH_avg;
    append(text, " (%s of %s)", NAME_IN(operators, call->op), type + (signless && *type == 'u'));
}

static void describe(struct text *text, const struct gsh_signature *call)
{
#define TITLE(pattern, name, family, title, traits) title,
    static const char *const titles[] = {GSHMEMI_SHAPES(TITLE)};
    if (call->pattern == GSH_AGREEMENT) {
        append(text, call->root == GSH_ABOUT_TEAMS ? "a team split" : "an allocation or a free");
        return;
    }
    append(text, "%s",
           call->pattern == GSH_ALLTOALLV ? "an alltoallv" : NAME_IN(titles, call->pattern));
    if (call->pattern >= GSHMEMI_PATTERN_COUNT)
        return;
    if (gshmemi_has(call->pattern, GSHMEMI_REDUCES))
        describe_reduction(text, call);
    if (!gshmemi_has(call->pattern, GSHMEMI_NO_DATA | GSHMEMI_UNEQUAL))
        append(text, " of %" PRIu64 " bytes", call->bytes);
    if (gshmemi_has(call->pattern, GSHMEMI_FROM_ROOT | GSHMEMI_TO_ROOT))
        append(text, " with root %d", call->root);
    if (call->stride)
        append(text, ", %" PRIu64 " bytes apart in dest", call->stride);
    describe_buffer(text, "dest", call->dest);
    describe_buffer(text, "source", call->source);
}

/* A read of another PE's record. The progress thread may write the first two at any time. Replies
 * come in order, so the record is there once `trailer` is. */
struct answer {
    struct gsh_record record;
    uint64_t trailer;
    int pe;
};

#define UNANSWERED UINT64_MAX

static void ask(const char *call, struct answer *answer, int pe, size_t workspace)
{
    struct gsh_place place = {GSH_SEGMENT_CONTROL, gsh_workspace_offset(workspace) +
                                                       offsetof(struct gsh_workspace, record)};
    const uint64_t *view = (const uint64_t *)gsh_place_view(place, pe);
    *answer = (struct answer){.pe = pe, .trailer = UNANSWERED};
    if (!view) {
        gsh_remote_get(call, &answer->record, place, sizeof answer->record, pe, GSH_NONBLOCKING);
        place.offset += offsetof(struct gsh_record, calls);
        gsh_remote_get(call, &answer->trailer, place, sizeof answer->trailer, pe, GSH_NONBLOCKING);
        gsh_remote_send();
        return;
    }
    uint64_t words[sizeof answer->record / sizeof *view];
    for (size_t i = 0; i < GSH_COUNT_OF(words); i++)
        words[i] = gsh_word_load(&view[i], 8);
    memcpy(&answer->record, words, sizeof words);
    answer->trailer = answer->record.calls;
}

/* A PE may be stopped or cut off, so this cannot be a quiet. If it returns false, the answer may
 * still come, and its memory must never be freed. */
static bool await_answer(const struct answer *answer, uint64_t deadline)
{
    for (struct gsh_wait wait = {0}; gsh_word_load(&answer->trailer, 8) == UNANSWERED;
         gsh_wait_pause(&wait))
        if (gsh_wait_now() >= deadline)
            return false;
    return true;
}

/* Reads the record in one of a member's workspaces. False if it does not answer. */
static bool read_record(const struct gsh_group *group, int pe, size_t workspace,
                        struct gsh_record *record)
{
    struct answer *answer = gsh_xmalloc(sizeof *answer);
    ask(group->call, answer, pe, workspace);
    if (!await_answer(answer, gsh_wait_now() + ANSWER_WITHIN))
        return false; /* NOLINT(clang-analyzer-unix.Malloc): the answer may yet be written */
    *record = answer->record;
    free(answer);
    return true;
}

_Noreturn static void report_difference(const struct gsh_group *group, int pe, const char *theirs)
{
    struct text mine = {0};
    describe(&mine, &group->own->record.signature);
    gsh_error_fatal(group->call,
                    "this PE is in %s, but PE %d is in %s; all members must make the same calls "
                    "in the same order",
                    mine.letters, pe, theirs);
}

void gsh_diagnose_difference(const struct gsh_group *group, int member)
{
    int pe = gsh_group_pe(group, member);
    struct text theirs = {0};
    struct gsh_record record;
    if (!read_record(group, pe, group->index, &record))
        report_difference(group, pe, "another call, and no longer answers");
    describe(&theirs, &record.signature);
    report_difference(group, pe, theirs.letters);
}

/* Shows other PEs whom this one waits for, and in which workspace; both are 1 higher, so that 0 is
 * none. The start-up workspace has served its turn, so its record takes the second. */
static void note_wait(const struct gsh_group *group, int64_t member, int64_t workspace)
{
    struct gsh_workspace *start_up =
        gsh_control_of(gsh_symmetric.me, gsh_workspace_offset(GSH_START_UP));
    __atomic_store_n(&group->own->record.awaited, member, __ATOMIC_RELAXED);
    if (group->index != GSH_START_UP)
        __atomic_store_n(&start_up->record.awaited, workspace, __ATOMIC_RELAXED);
}

void gsh_member_wait_end(const struct gsh_member_wait *wait)
{
    if (wait->next_look)
        note_wait(wait->group, 0, 0);
}

/* Ends the job if the member has gone on to finalize without making this call. */
static void look_for_finalize(struct gsh_member_wait *wait)
{
    const struct gsh_group *group = wait->group;
    uint64_t now = gsh_wait_now();
    if (!wait->next_look) {
        wait->next_look = now + LOOK_EVERY;
        note_wait(group, wait->member + 1, (int64_t)group->index + 1);
    }
    if (now < wait->next_look || wait->member < 0 || group->index == GSH_LAST_TEAM ||
        group->index == GSH_START_UP)
        return;

    int pe = gsh_group_pe(group, wait->member);
    struct gsh_record last, own_last = {0}, here;
    bool answers = read_record(group, pe, GSH_LAST_TEAM, &last);
    wait->next_look = answers ? now + LOOK_EVERY : UINT64_MAX;
    /* Exit handlers can make calls between the barriers of a shutdown. */
    read_record(group, gsh_symmetric.me, GSH_LAST_TEAM, &own_last);
    if (answers && last.calls > own_last.calls && read_record(group, pe, group->index, &here) &&
        here.calls < group->own->record.calls)
        report_difference(group, pe, "shmem_finalize or has left main");
}

/* A large group is not asked in full, so follow who waits for whom to the member that is late. */
static int trace_wait(const struct gsh_group *group, int member)
{
    struct gsh_record record;
    for (int hop = 0; hop < MOST_ASKED && group->size > MOST_ASKED; hop++) {
        if (!read_record(group, gsh_group_pe(group, member), group->index, &record) ||
            record.calls < group->own->record.calls || record.awaited <= 0 ||
            record.awaited > group->size)
            break;
        member = (int)record.awaited - 1;
    }
    return member;
}

static void say_where(struct text *text, const struct gsh_group *group, int pe)
{
    struct gsh_record note, elsewhere;
    if (!read_record(group, pe, GSH_START_UP, &note) || note.awaited <= 0 ||
        note.awaited - 1 == (int64_t)group->index ||
        (size_t)note.awaited > gsh_workspaces_of(GSH_SET_POOL).end ||
        !read_record(group, pe, (size_t)note.awaited - 1, &elsewhere))
        return;
    append(text, "; PE %d waits in ", pe);
    if (note.awaited - 1 == GSH_LAST_TEAM) {
        append(text, "shmem_finalize");
        return;
    }
    describe(text, &elsewhere.signature);
    append(text, " on another team, active set or pSync");
}

struct absentee {
    int pe;
    bool answers;
};

static int by_pe(const void *left, const void *right)
{
    return ((const struct absentee *)left)->pe - ((const struct absentee *)right)->pe;
}

static void name_pes(struct text *text, const struct absentee *absent, size_t count)
{
    append(text, count > 1 ? "PEs" : "PE");
    for (size_t i = 0; i < gsh_min(count, MOST_NAMED); i++)
        append(text, "%s %d%s", i > 0 ? "," : "", absent[i].pe,
               absent[i].answers ? "" : " (which does not answer)");
    if (count > MOST_NAMED)
        append(text, " and %zu more", count - MOST_NAMED);
}

static void report_absentees(const struct gsh_group *group, int member)
{
    const struct gsh_record *own = &group->own->record;
    size_t room = (size_t)group->ranks + MOST_ASKED, asked = 0, distant = 0, missing = 0;
    struct answer *answers = gsh_xcalloc(room, sizeof *answers);
    struct absentee *absent = gsh_xcalloc(room, sizeof *absent);
    int first = trace_wait(group, member < 0 ? group->me : member);
    for (int i = 0; i < group->size && asked < room; i++) {
        int pe = gsh_group_pe(group, (first + i) % group->size);
        if (gsh_control_of(pe, 0) || distant++ < MOST_ASKED)
            ask(group->call, &answers[asked++], pe, group->index);
    }
    uint64_t deadline = gsh_wait_now() + ANSWER_WITHIN;
    bool all_answered = true;
    for (size_t i = 0; i < asked; i++) {
        bool answered = await_answer(&answers[i], deadline);
        all_answered &= answered;
        if (!answered || answers[i].record.calls < own->calls)
            absent[missing++] = (struct absentee){answers[i].pe, answered};
    }
    qsort(absent, missing, sizeof *absent, by_pe);

    struct text text = {0};
    if (missing > 0)
        name_pes(&text, absent, missing);
    else if (member >= 0)
        append(&text, "PE %d", gsh_group_pe(group, member));
    else
        append(&text, "other members");
    append(&text, missing > 0 ? " to arrive in " : " to go on in ");
    describe(&text, &own->signature);
    append(&text, " (call %" PRIu64 " of these %d PEs", own->calls, group->size);
    append(&text, asked < (size_t)group->size ? ", not all of which were asked)" : ")");
    if (missing > 0 && absent[0].answers)
        say_where(&text, group, absent[0].pe);
    free(absent);
    if (all_answered)
        free(answers);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): late answers may yet be written */
    gsh_wait_report(group->call, "%s", text.letters);
}

bool gsh_member_wait_pause(struct gsh_member_wait *wait)
{
    if (wait->timed)
        return !gsh_wait_pause(wait->timed);
    if (gsh_wait_pause(&wait->wait))
        report_absentees(wait->group, wait->member);
    if (++wait->pauses % PAUSES_PER_LOOK == 0)
        look_for_finalize(wait);
    return true;
}

void gsh_await_member(const struct gsh_group *group, const uint64_t *word, uint64_t least,
                      int member)
{
    struct gsh_member_wait wait = {.group = group, .member = member};
    while (gsh_word_load(word, 8) < least)
        gsh_member_wait_pause(&wait);
    gsh_member_wait_end(&wait);
}
