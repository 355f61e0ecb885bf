/* Strided put and get. Strides count elements, and may be negative. */
#ifndef GSH_RMA_STRIDED_H
#define GSH_RMA_STRIDED_H

#include "base/rows.h"
#include "transport/route.h"

struct gsh_strides {
    ptrdiff_t dest, source;
    size_t block, blocks; /* elements in a block, and the number of blocks */
    size_t size;          /* of an element */
};

#define GSH_CONTIGUOUS(count, size) ((struct gsh_strides){0, 0, count, 1, size})

/* Checks a transfer that is not empty. Returns 0, or prints the cause and returns a status. */
int gsh_check_rows(const char *call, bool put, void *dest, const void *source,
                   struct gsh_strides strides, struct gsh_rows *rows);

/* Both block, and end the job on a mistake. */
void gsh_rma_put_strided(const char *call, void *dest, const void *source,
                         const struct gsh_strides *strides, gsh_route route);
void gsh_rma_get_strided(const char *call, void *dest, const void *source,
                         const struct gsh_strides *strides, gsh_route route);

#endif
