/* Double buffering: moves a local buffer on the GPU to or from a PE that the copy engine cannot
 * reach, through host memory. One half travels while the other is copied. All of these block. */
#ifndef GSH_RMA_STAGING_H
#define GSH_RMA_STAGING_H

#include "transport/remote.h"

/* Pinning memory can block behind a kernel, so it is done once, as the GPU is attached. */
void gsh_staging_open(void);
void gsh_staging_close(void);

void gsh_staging_put(const char *call, struct gsh_place dest, const char *source, size_t bytes,
                     gsh_route route);
void gsh_staging_get(const char *call, char *dest, struct gsh_place source, size_t bytes,
                     gsh_route route);

/* The same for rows, whose far side is at the place. */
void gsh_staging_rows(const char *call, bool put, struct gsh_place place, struct gsh_rows rows,
                      gsh_route route);

#endif
