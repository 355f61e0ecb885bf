/* Atomics and signals. A word has one atomicity domain: CPUs update host memory, and GPUs update
 * GPU memory, whoever asks. Under GSHMEM_NIC_ATOMICS, UCX takes the place of all CPUs. Mistakes end
 * the job. */
#ifndef GSH_RMA_ATOMIC_H
#define GSH_RMA_ATOMIC_H

#include "rma/transfer.h"

/* For callers that have checked their arguments. `result` is host memory, or NULL. */
void gsh_rma_update(const char *call, struct gsh_place place, struct gsh_word_op action,
                    void *result, gsh_route route, enum gsh_urgency urgency);

/* Checks that an address is symmetric and aligned. The second ends the job if not. */
int gsh_check_words(const char *call, const char *name, const void *address, size_t count,
                    size_t width, struct gsh_place *place);
struct gsh_place gsh_rma_require_words(const char *call, const char *name, const void *address,
                                       size_t count, size_t width);

/* The operation comes in pieces, so that the fast path keeps it in registers. */
uint64_t gsh_rma_atomic_slow(const char *call, const void *address, uint64_t operand,
                             uint64_t compare, gsh_route route, unsigned op_and_width);
void gsh_rma_atomic_nbi_slow(const char *call, void *fetch, const void *address,
                             struct gsh_word_op action, gsh_route route);

enum { GSH_ATOMIC_WIDTH_SHIFT = 8, GSH_ATOMIC_FETCHES = 1 << 16 };

/* `operand` and `compare` may be NULL. So may `result`, and then the call does not wait. */
GSH_INLINE void gsh_rma_atomic(const char *call, enum gshmemi_op op, const void *address,
                               const void *operand, const void *compare, void *result,
                               unsigned width, gsh_route route)
{
    char *view;
    struct gsh_word_op action = {op, width, operand ? gsh_word_from(operand, width) : 0,
                                 compare ? gsh_word_from(compare, width) : 0};
    uint64_t old = GSH_LIKELY(gsh_segments_reach_word(address, width, gsh_route_pe(route), &view))
                       ? gsh_word_apply(view, action)
                       : gsh_rma_atomic_slow(call, address, action.operand, action.compare, route,
                                             op | width << GSH_ATOMIC_WIDTH_SHIFT |
                                                 (result ? GSH_ATOMIC_FETCHES : 0));
    if (result)
        memcpy(result, &old, width);
}

GSH_INLINE void gsh_rma_atomic_nbi(const char *call, enum gshmemi_op op, const void *address,
                                   const void *operand, const void *compare, void *fetch,
                                   unsigned width, gsh_route route)
{
    char *view;
    struct gsh_word_op action = {op, width, operand ? gsh_word_from(operand, width) : 0,
                                 compare ? gsh_word_from(compare, width) : 0};
    if (gsh_segments_reach_word(address, width, gsh_route_pe(route), &view) &&
        gsh_is_surely_host(fetch)) {
        uint64_t old = gsh_word_apply(view, action);
        memcpy(fetch, &old, width);
    } else {
        gsh_rma_atomic_nbi_slow(call, fetch, address, action, route);
    }
}

int gsh_check_signal_op(const char *call, int sig_op);

static inline struct gsh_word_op gsh_signal_action(uint64_t signal, int sig_op)
{
    return (struct gsh_word_op){sig_op == GSHMEM_SIGNAL_SET ? GSHMEMI_OP_STORE : GSHMEMI_OP_ADD, 8,
                                signal, 0};
}

/* The signal never overtakes the data, on any mix of paths. */
void gsh_rma_put_signal(const char *call, void *dest, const void *source, size_t bytes,
                        uint64_t *sig_addr, uint64_t signal, int sig_op, gsh_route route,
                        enum gsh_urgency urgency);

#endif
