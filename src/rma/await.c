#include "rma/await.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "heap/checks.h"
#include "rma/atomic.h"

struct condition {
    struct gsh_place place;
    int cmp;
    uint64_t value;
    int type;
};

GSH_INLINE bool compares(uint64_t seen, const struct condition *condition)
{
    return gsh_integers_compare(seen, condition->cmp, condition->value, condition->type);
}

uint64_t gsh_rma_read_own(const char *call, struct gsh_place place, size_t width)
{
    if (GSH_LIKELY(place.segment != GSH_SEGMENT_GPU))
        return gsh_word_load(gsh_symmetric.segments[place.segment].base + place.offset, width);
    uint64_t bits = 0;
    gsh_remote_get(call, &bits, place, width, gsh_symmetric.me, GSH_BLOCKING);
    return bits;
}

GSH_INLINE uint64_t look(const char *call, const struct condition *condition)
{
    size_t width = (size_t)abs(condition->type);
    return gsh_integer_extend(gsh_rma_read_own(call, condition->place, width), condition->type);
}

int gsh_check_wait_set(const char *call, const struct gsh_wait_set *set, struct gsh_place *place)
{
    int status = gsh_check_words(call, set->count > 1 ? "ivars" : "ivar", set->ivars, set->count,
                                 (size_t)abs(set->type), place);
    if (status == 0 && !gsh_is_comparison(set->cmp))
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "cmp %d is not a comparison; use a SHMEM_CMP_ constant", set->cmp);
    return status != 0 ? status : gsh_check_local(call, "cmp_values", set->values);
}

GSH_INLINE struct condition checked(const char *call, const struct gsh_wait_set *set)
{
    struct condition condition = {.cmp = set->cmp, .type = set->type};
    gsh_error_require(gsh_check_wait_set(call, set, &condition.place));
    return condition;
}

static void report(const char *call, const char *which, const struct condition *condition,
                   uint64_t seen)
{
    static const char *const signs[] = {"", "==", "!=", ">", ">=", "<", "<="};
    void *word = gsh_place_view(condition->place, gsh_symmetric.me);
    const char *sign = signs[condition->cmp];
    if (condition->type < 0)
        gsh_wait_report(call, "%s at %p, which is %" PRId64 ", to be %s %" PRId64, which, word,
                        (int64_t)seen, sign, (int64_t)condition->value);
    else
        gsh_wait_report(call, "%s at %p, which is %" PRIu64 ", to be %s %" PRIu64, which, word,
                        seen, sign, condition->value);
}

static uint64_t wait_for(const char *call, const struct condition *condition)
{
    uint64_t seen;
    for (struct gsh_wait wait = {0}; !compares(seen = look(call, condition), condition);)
        if (gsh_wait_pause(&wait))
            report(call, "the word", condition, seen);
    return seen;
}

uint64_t gsh_rma_wait_slow(const void *ivar, int cmp, uint64_t value, int type, const char *call)
{
    struct condition condition = checked(call, &GSH_ONE_WORD(ivar, cmp, value, type));
    condition.value = value;
    return wait_for(call, &condition);
}

int gsh_rma_wait_timed(const char *call, const uint64_t *signal, int cmp, uint64_t value,
                       double seconds)
{
    struct gsh_wait wait;
    struct condition condition = {.cmp = cmp, .value = value, .type = GSH_INTEGER(uint64_t)};
    int status = gsh_check_wait_set(call, &GSH_ONE_WORD(signal, cmp, value, condition.type),
                                    &condition.place);
    if (status == 0)
        status = gsh_wait_begin_timed(call, seconds, &wait);
    /* One last look, since the pause may itself have delivered the signal. */
    for (bool late = false; status == 0 && !compares(look(call, &condition), &condition);) {
        if (late)
            return GSHMEM_ERR_TIMEOUT;
        late = gsh_wait_pause(&wait);
    }
    return status;
}

int gsh_rma_test(const char *call, const void *ivar, int cmp, uint64_t value, int type)
{
    struct condition condition = checked(call, &GSH_ONE_WORD(ivar, cmp, value, type));
    condition.value = value;
    if (compares(look(call, &condition), &condition))
        return 1;
    gsh_wait_poll_failed(1);
    return 0;
}

uint64_t gsh_rma_peek(const char *call, const uint64_t *signal)
{
    struct gsh_place place = gsh_rma_require_words(call, "sig_addr", signal, 1, sizeof *signal);
    gsh_wait_poll_failed(1); /* as far as we can tell */
    return gsh_rma_read_own(call, place, sizeof *signal);
}

static bool includes(const struct gsh_wait_set *set, size_t index)
{
    return !set->status || set->status[index] == 0;
}

/* Checks the set, and gives the condition of its first word. False if the set is empty. */
static bool begin(const char *call, const struct gsh_wait_set *set, struct condition *first)
{
    gsh_error_require(gsh_check_initialized(call));
    if (set->count == 0)
        return false;
    *first = checked(call, set);
    if ((set->status && gsh_is_gpu_memory(set->status)) ||
        (set->vector && gsh_is_gpu_memory(set->values)))
        gsh_error_refuse(call, "on the host, status and cmp_values must be in host memory");
    for (size_t i = 0; i < set->count; i++)
        if (includes(set, i))
            return true;
    return false;
}

static struct condition condition_at(const struct gsh_wait_set *set, struct condition first,
                                     size_t index)
{
    size_t width = (size_t)abs(set->type);
    const char *value = (const char *)set->values + (set->vector ? index * width : 0);
    first.place.offset += index * width;
    first.value = gsh_integer_extend(gsh_word_from(value, width), set->type);
    return first;
}

static bool is_met(const char *call, const struct gsh_wait_set *set, struct condition first,
                   size_t index)
{
    struct condition condition = condition_at(set, first, index);
    return includes(set, index) && compares(look(call, &condition), &condition);
}

/* After a round that found nothing. Returns whether to try again. */
static bool retry(const char *call, const struct gsh_wait_set *set, struct condition first,
                  struct gsh_wait *wait, bool block)
{
    if (!block) {
        gsh_wait_poll_failed(set->count);
    } else if (gsh_wait_pause(wait)) {
        size_t index = 0;
        while (!includes(set, index))
            index++;
        char which[96];
        snprintf(which, sizeof which, "any of %zu words, such as number %zu", set->count, index);
        struct condition condition = condition_at(set, first, index);
        report(call, which, &condition, look(call, &condition));
    }
    return block;
}

int gsh_rma_await_all(const char *call, const struct gsh_wait_set *set, bool block)
{
    struct condition first;
    if (!begin(call, set, &first))
        return 1;
    for (size_t i = 0; i < set->count; i++) {
        if (!includes(set, i) || is_met(call, set, first, i))
            continue;
        if (!block) {
            gsh_wait_poll_failed(i + 1);
            return 0;
        }
        struct condition condition = condition_at(set, first, i);
        wait_for(call, &condition);
    }
    return 1;
}

size_t gsh_rma_await_any(const char *call, const struct gsh_wait_set *set, bool block)
{
    /* Repeated calls must reach every word that is ready. On the same words, go on from the last
     * one found; on others start at random, since sets that alternate could keep step. */
    static _Thread_local const void *last_ivars;
    static _Thread_local size_t next;
    static _Thread_local uint64_t random;
    struct condition first;
    if (!begin(call, set, &first))
        return SIZE_MAX;
    if (set->ivars != last_ivars) {
        next = random >> 33;
        random = random * 6364136223846793005ull + 1442695040888963407ull;
    }
    last_ivars = set->ivars;

    struct gsh_wait wait = {0};
    do {
        for (size_t i = 0; i < set->count; i++) {
            size_t index = (next + i) % set->count;
            if (is_met(call, set, first, index)) {
                next = index + 1;
                return index;
            }
        }
    } while (retry(call, set, first, &wait, block));
    return SIZE_MAX;
}

size_t gsh_rma_await_some(const char *call, const struct gsh_wait_set *set, size_t *indices,
                          bool block)
{
    struct condition first;
    if (!begin(call, set, &first))
        return 0;
    gsh_error_require(gsh_check_local(call, "indices", indices));
    if (gsh_is_gpu_memory(indices))
        gsh_error_refuse(call, "on the host, indices must be in host memory");
    size_t found = 0;
    struct gsh_wait wait = {0};
    do {
        for (size_t i = 0; i < set->count; i++)
            if (is_met(call, set, first, i))
                indices[found++] = i;
    } while (found == 0 && retry(call, set, first, &wait, block));
    return found;
}
