#include "gpu/kernel_errors.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <gshmem/abi/team.h>

#include "base/error.h"
#include "heap/checks.h"

static const char *names;
static unsigned routine_count;

static const char *after(const char *name)
{
    return strchr(name, ' ') + 1;
}

void gsh_kernel_calls_open(const char *call_names)
{
    names = call_names;
    routine_count = 0;
    for (const char *name = names; *name; name = after(name))
        routine_count++;
}

bool gsh_kernel_call_exists(unsigned call)
{
    return call / GSHMEMI_FORMS >= 1 && call / GSHMEMI_FORMS <= routine_count;
}

bool gsh_kernel_call_is_on_stream(unsigned call)
{
    return call % GSHMEMI_FORMS == GSHMEMI_FORM_STREAM;
}

/* The routine's name, which ends at a space. */
static const char *name_of(unsigned call)
{
    if (!gsh_kernel_call_exists(call))
        return "gshmem ";
    const char *name = names;
    for (unsigned routine = 1; routine < call / GSHMEMI_FORMS; routine++)
        name = after(name);
    return name;
}

const char *gsh_kernel_call_name(unsigned call)
{
    static const char *const endings[GSHMEMI_FORMS] = {[GSHMEMI_FORM_THREAD] = " in a kernel",
                                                       [GSHMEMI_FORM_WARP] = "_warp in a kernel",
                                                       [GSHMEMI_FORM_BLOCK] = "_block in a kernel",
                                                       [GSHMEMI_FORM_STREAM] = "_on_stream"};
    static char text[128];
    const char *name = name_of(call);
    snprintf(text, sizeof text, "%.*s%s", (int)strcspn(name, " "), name,
             endings[gsh_kernel_call_exists(call) ? call % GSHMEMI_FORMS : GSHMEMI_FORM_THREAD]);
    return text;
}

const char *gsh_kernel_argument_name(uint64_t which)
{
    static const char *const texts[GSHMEMI_ARG_COUNT] = {
        [GSHMEMI_ARG_DEST] = "dest",       [GSHMEMI_ARG_SOURCE] = "source",
        [GSHMEMI_ARG_WORD] = "the word",   [GSHMEMI_ARG_FETCH] = "fetch",
        [GSHMEMI_ARG_PSYNC] = "pSync",     [GSHMEMI_ARG_VALUES] = "cmp_values",
        [GSHMEMI_ARG_INDICES] = "indices", [GSHMEMI_ARG_PES] = "target_pes"};
    return which < GSHMEMI_ARG_COUNT ? texts[which] : "an argument";
}

void gsh_kernel_sent_nonsense(unsigned call, const char *field)
{
    gsh_error_fatal(gsh_kernel_call_name(call),
                    "posted a request with an impossible %s; a stray store may have hit its FIFO",
                    field);
}

static void describe_call(char *text, size_t room, struct gshmemi_signature signature)
{
    const char *name = name_of((uint32_t)signature.routine_and_root);
    int root = (int)(signature.routine_and_root >> 32);
    char from[32] = "";
    if (root >= 0)
        snprintf(from, sizeof from, ", root %d", root);
    snprintf(text, room, "%.*s (%" PRIu64 " bytes%s)", (int)strcspn(name, " "), name,
             signature.bytes, from);
}

_Noreturn static void explain_different_calls(const char *call,
                                              const struct gshmemi_error_record *record)
{
    char mine[192], theirs[192];
    describe_call(mine, sizeof mine, record->details[0]);
    describe_call(theirs, sizeof theirs, record->details[1]);
    gsh_error_fatal(call, "this PE is in %s, but PE %d in %s; all members must make the same call",
                    mine, (int)record->value, theirs);
}

void gsh_kernel_failed(const struct gshmemi_error_record *record)
{
    const char *call = gsh_kernel_call_name(record->call);
    int64_t value = record->value;
    void *handle = (void *)(uintptr_t)value;
    switch (record->failure) {
    case GSHMEMI_NULL_BUFFER:
        gsh_error_fatal(call, "%s is NULL", gsh_kernel_argument_name((uint64_t)value));
    case GSHMEMI_BAD_PE: gsh_error_require(gsh_check_pe(call, (int)value)); break;
    case GSHMEMI_BAD_COMPARISON:
        gsh_error_fatal(call, "cmp %d is not a comparison; use a GSHMEM_CMP_ constant", (int)value);
    case GSHMEMI_BAD_SIGNAL_OP:
        gsh_error_fatal(call, "sig_op %d is neither GSHMEM_SIGNAL_SET nor GSHMEM_SIGNAL_ADD",
                        (int)value);
    case GSHMEMI_BAD_TEAM:
        if (!handle)
            gsh_error_fatal(
                call, "the team is invalid (GSHMEM_TEAM_INVALID); only a team's members may call");
        gsh_error_fatal(call,
                        "the team is invalid: %p was destroyed, never made, or is beyond the %d "
                        "that kernels can use at once",
                        handle, GSHMEMI_GPU_TEAMS);
    case GSHMEMI_BAD_CONTEXT:
        gsh_error_fatal(
            call, "the context is invalid: %p was never made, or its team was destroyed", handle);
    case GSHMEMI_BAD_TEAM_PE:
        gsh_error_fatal(call, "PE %d is not in the context's team; use the team's numbering",
                        (int)value);
    case GSHMEMI_BAD_ROOT:
        gsh_error_fatal(call, "root %d is not a member's number; members count from 0", (int)value);
    case GSHMEMI_BAD_ACTIVE_SET:
        gsh_error_fatal(call,
                        "the active set that starts at PE %d does not lie within PEs 0 to %d, or "
                        "lacks this PE; only members may call",
                        (int)value, gsh_symmetric.n_pes - 1);
    case GSHMEMI_BAD_PSYNC:
        gsh_error_fatal(call,
                        "pSync holds %" PRId64
                        "; fill it with GSHMEM_SYNC_VALUE on all PEs before its first use",
                        value);
    case GSHMEMI_BAD_STRIDE:
        gsh_error_fatal(
            call, "the stride %" PRId64 " makes elements overlap, or reaches beyond any memory",
            value);
    case GSHMEMI_BAD_LENGTH:
        gsh_error_fatal(call, "the length of %" PRIu64 " bytes is too large; is a count negative?",
                        (uint64_t)value);
    case GSHMEMI_MISALIGNED:
        gsh_error_fatal(call, "%p is not aligned to the size of its elements", handle);
    case GSHMEMI_OVERLAP:
        gsh_error_fatal(
            call, "dest and source overlap, %" PRId64 " bytes apart; use separate arrays", value);
    case GSHMEMI_LOCK_NOT_HELD:
        gsh_error_fatal(call, "the lock at %p is not held; set it first", handle);
    case GSHMEMI_CALLERS_DIFFER:
        gsh_error_fatal(call, "the calling threads pass different arguments; all of a warp or "
                              "block must pass the same");
    case GSHMEMI_TEAM_IN_USE:
        gsh_error_fatal(call, "the team is in another collective on this PE; let one thread, warp, "
                              "block or stream call at a time, or give each a team");
    case GSHMEMI_CALLS_DIFFER: explain_different_calls(call, record);
    case GSHMEMI_PIPE_IN_USE:
        gsh_error_fatal(call,
                        "another stream is in the same call with PE %d; order the two streams",
                        (int)value);
    case GSHMEMI_MEMORIES_DIFFER:
        gsh_error_fatal(call,
                        "one of this PE and PE %d has dest and source in the GPU heap, and the "
                        "other does not; all members must pass the same arrays",
                        (int)value);
    case GSHMEMI_SIZES_DIFFER:
        gsh_error_fatal(call,
                        "this PE expects %" PRIu64 " bytes, but PE %d sends %" PRIu64
                        "; both must pass the same",
                        record->details[0].bytes, (int)value, record->details[1].bytes);
    default: break;
    }
    gsh_kernel_sent_nonsense(record->call, "failure");
}
