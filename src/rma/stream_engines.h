/* Enqueues a checked transfer on the engine that suits it: copy engines if the user asks, else
 * bulk copies if it is large, else a kernel's loads and stores. A kernel is one launch, signal
 * included, and its grid is bounded. */
#ifndef GSH_RMA_STREAM_ENGINES_H
#define GSH_RMA_STREAM_ENGINES_H

#include "rma/stream.h"

/* `local` is the kind of memory that the rows' local side is. */
int gsh_stream_enqueue(struct gsh_stream_call call, struct gsh_transfer_command command,
                       enum gsh_memory_kind local);

#endif
