/* Rows of equal width at a constant distance: what a strided transfer moves. */
#ifndef GSH_BASE_ROWS_H
#define GSH_BASE_ROWS_H

#include "base/compiler.h"

/* All in bytes. Pitches may be negative. */
struct gsh_rows {
    char *dest;
    const char *source;
    ptrdiff_t dest_pitch, source_pitch;
    size_t width, count;
};

static inline size_t gsh_magnitude(ptrdiff_t value)
{
    return value < 0 ? -(size_t)value : (size_t)value;
}

/* Both sides are host memory. */
void gsh_rows_copy(const struct gsh_rows *rows);

#endif
