#include "gpu/kernel_notes.h"

#include <inttypes.h>
#include <stdio.h>

#include <gshmem/abi/lock.h>
#include <gshmem/abi/team.h>

#include "base/error.h"
#include "base/wait.h"
#include "gpu/kernel_errors.h"
#include "heap/blocks.h"
#include "heap/checks.h"

#define GATHERING_TIME (200 * GSH_MILLISECOND)

static struct {
    unsigned call, count;
    uint64_t since;
    int pes[GSHMEMI_SYNC_RADIX]; /* ascending */
} missing;

/* Thousands of threads may share one wait. */
static bool is_time_to_report(void)
{
    static uint64_t last_report;
    if (last_report != 0 && gsh_wait_now() - last_report < gsh_wait_timeout())
        return false;
    last_report = gsh_wait_now();
    return true;
}

static void add_missing(unsigned call, int pe)
{
    if (missing.count == 0) {
        missing.call = call;
        missing.since = gsh_wait_now();
    }
    unsigned at = 0;
    while (at < missing.count && missing.pes[at] < pe)
        at++;
    if (call != missing.call || missing.count == GSH_COUNT_OF(missing.pes) ||
        (at < missing.count && missing.pes[at] == pe))
        return;
    for (unsigned i = missing.count++; i > at; i--)
        missing.pes[i] = missing.pes[i - 1];
    missing.pes[at] = pe;
}

void gsh_kernel_notes_watch(void)
{
    if (missing.count == 0 || gsh_wait_now() - missing.since < GATHERING_TIME)
        return;
    char list[GSH_COUNT_OF(missing.pes) * 16];
    size_t length = 0;
    for (unsigned i = 0; i < missing.count; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%d", i ? ", " : "",
                                   missing.pes[i]);
    if (is_time_to_report())
        gsh_wait_report(gsh_kernel_call_name(missing.call), "%s %s to get as far in this call",
                        missing.count > 1 ? "PEs" : "PE", list);
    missing.count = 0;
}

static const char *as_number(char text[static 24], uint64_t bits, unsigned width, bool is_signed)
{
    unsigned unused = 64 - 8 * width;
    if (is_signed)
        snprintf(text, 24, "%" PRId64, (int64_t)(bits << unused) >> unused);
    else
        snprintf(text, 24, "%" PRIu64, bits << unused >> unused);
    return text;
}

static void report_word(const struct gsh_fifo_entry *note)
{
    static const char *const symbols[] = {
        [GSHMEM_CMP_EQ] = "==", [GSHMEM_CMP_NE] = "!=", [GSHMEM_CMP_GT] = ">",
        [GSHMEM_CMP_GE] = ">=", [GSHMEM_CMP_LT] = "<",  [GSHMEM_CMP_LE] = "<="};
    bool is_signed = note->pe < 0;
    unsigned cmp = is_signed ? -(unsigned)note->pe : (unsigned)note->pe;
    if (cmp < GSHMEM_CMP_EQ || cmp > GSHMEM_CMP_LE)
        gsh_kernel_sent_nonsense(note->call, "comparison");
    if (note->action.width < 1 || note->action.width > 8)
        gsh_kernel_sent_nonsense(note->call, "width");
    char seen[24], wanted[24];
    if (is_time_to_report())
        gsh_wait_report(
            gsh_kernel_call_name(note->call), "the word at %p, which is %s, to be %s %s%s",
            (void *)note->address,
            as_number(seen, note->action.operand, note->action.width, is_signed), symbols[cmp],
            as_number(wanted, note->action.compare, note->action.width, is_signed),
            (int)note->action.op == GSHMEMI_WAITS_FOR_ANY ? ", or for another of the set" : "");
}

static void report_lock(const struct gsh_fifo_entry *note)
{
    if (is_time_to_report())
        gsh_wait_report(gsh_kernel_call_name(note->call),
                        "the lock at %p, which is held; %" PRIu32 " more wait ahead of this thread",
                        (void *)note->address,
                        (uint32_t)note->action.compare -
                            GSHMEMI_LOCK_SERVING(note->action.operand) - 1);
}

static void check_range(const struct gsh_fifo_entry *note)
{
    const char *name = gsh_kernel_argument_name(note->action.compare);
    struct gsh_place place;
    struct gsh_extent block;
    bool is_symmetric = gsh_segments_find(note->address, note->action.operand, &place);
    /* Naming the call is slow, so it waits until there may be something to say. */
    if (is_symmetric ? gsh_blocks_find(place, &block) &&
                           note->action.operand <= block.start.offset + block.bytes - place.offset
                     : note->action.compare == GSHMEMI_ARG_SOURCE &&
                           gsh_segments_constant(note->address, note->action.operand))
        return;
    const char *call = gsh_kernel_call_name(note->call);
    gsh_error_require(gsh_check_symmetric(call, name, note->address, note->action.operand, &place));
    gsh_error_require(gsh_check_allocated(call, name, place, note->action.operand));
}

_Noreturn static void reject_unknown(const struct gsh_fifo_entry *note, const char *field,
                                     uint64_t number)
{
    gsh_error_fatal(gsh_kernel_call_name(note->call),
                    "posted a request of %s %" PRIu64 ", which gshmem " GSHMEM_RELEASE
                    " does not know; run with the release that the kernel was compiled for",
                    field, number);
}

void gsh_kernel_note_take(const struct gsh_fifo_entry *note)
{
    switch ((enum gshmemi_note)note->action.op) {
    case GSHMEMI_WAITS_FOR_WORD:
    case GSHMEMI_WAITS_FOR_ANY: report_word(note); break;
    case GSHMEMI_WAITS_FOR_PE: add_missing(note->call, note->pe); break;
    case GSHMEMI_WAITS_FOR_LOCK: report_lock(note); break;
    case GSHMEMI_CHECK_RANGE: check_range(note); break;
    case GSHMEMI_LONG_ENTRY: reject_unknown(note, "format", note->action.operand);
    default: reject_unknown(note, "operation", note->action.op);
    }
}
