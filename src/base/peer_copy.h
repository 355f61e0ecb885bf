/* Filling a buffer that another core reads between one copy and the next. */
#ifndef GSH_BASE_PEER_COPY_H
#define GSH_BASE_PEER_COPY_H

#include "base/compiler.h"

#define GSH_PEER_COPY_BYTES (8 * GSH_KIB) /* a shorter copy is an ordinary one */

/* Does what gsh_copy does. */
GSH_HIDDEN void gsh_copy_for_peers(void *dest, const void *source, size_t bytes);

#endif
