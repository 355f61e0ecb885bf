#include "rma/short_atomic.h"

#include "base/error.h"
#include "base/short_floats.h"
#include "heap/checks.h"

static uint16_t sum_of(enum gsh_short_float type, uint16_t left, uint16_t right)
{
    uint16_t terms[] = {left, right}, sum;
    float wide[2];
    (type == GSH_SHORT_half ? gsh_widen_half : gsh_widen_bfloat16)(wide, terms, 2);
    wide[0] += wide[1];
    (type == GSH_SHORT_half ? gsh_narrow_half : gsh_narrow_bfloat16)(&sum, wide, 1);
    return sum;
}

void gsh_rma_short_atomic(const char *call, enum gshmemi_op op, enum gsh_short_float type,
                          void *dest, const void *operand, void *result, gsh_route route)
{
    gsh_error_require(gsh_check_pe(call, gsh_route_pe(route)));
    struct gsh_place place = gsh_rma_require_words(call, "dest", dest, 1, sizeof(uint16_t));
    unsigned shift = place.offset % 4 * 8;
    place.offset -= place.offset % 4;
    uint16_t value = (uint16_t)gsh_word_from(operand, sizeof value), old;
    uint32_t expected, seen = 0; /* a guess, which costs no more than a load if it is wrong */
    do {
        expected = seen;
        old = (uint16_t)(expected >> shift);
        uint32_t change = old ^ (op == GSHMEMI_OP_SWAP ? value : sum_of(type, old, value));
        struct gsh_word_op swap = {GSHMEMI_OP_COMPARE_SWAP, 4, expected ^ change << shift,
                                   expected};
        gsh_rma_update(call, place, swap, &seen, route, GSH_BLOCKING);
    } while (seen != expected);
    if (result)
        memcpy(result, &old, sizeof old);
}
