/* Atomics on the 16-bit floats. Cards and the inbox have none of that width, so they are loops of
 * compare-and-swap on the 32 bits around the element, as they are in kernels. */
#ifndef GSH_RMA_SHORT_ATOMIC_H
#define GSH_RMA_SHORT_ATOMIC_H

#include "rma/atomic.h"

enum gsh_short_float { GSH_SHORT_half, GSH_SHORT_bfloat16 };

/* `op` is a swap or a floating-point add. `result` may be NULL. */
void gsh_rma_short_atomic(const char *call, enum gshmemi_op op, enum gsh_short_float type,
                          void *dest, const void *operand, void *result, gsh_route route);

#endif
