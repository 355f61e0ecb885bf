#include "base/rows.h"

#include <string.h>

#include "base/copy.h"

GSH_INLINE void copy_of_width(struct gsh_rows rows, size_t width)
{
    ptrdiff_t to = 0, from = 0;
    size_t left = rows.count;
    for (; left >= 4; left -= 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++, to += rows.dest_pitch, from += rows.source_pitch)
            memmove(rows.dest + to, rows.source + from, width);
    }
    for (; left > 0; left--, to += rows.dest_pitch, from += rows.source_pitch)
        memmove(rows.dest + to, rows.source + from, width);
}

/* A constant width turns each copy into one load and one store. */
void gsh_rows_copy(const struct gsh_rows *rows)
{
    switch (rows->width) {
    case 1: copy_of_width(*rows, 1); break;
    case 2: copy_of_width(*rows, 2); break;
    case 4: copy_of_width(*rows, 4); break;
    case 8: copy_of_width(*rows, 8); break;
    case 16: copy_of_width(*rows, 16); break;
    default:
        for (ptrdiff_t i = 0; i < (ptrdiff_t)rows->count; i++)
            gsh_copy(rows->dest + i * rows->dest_pitch, rows->source + i * rows->source_pitch,
                     rows->width);
    }
}
