/* What kernels tell their own host through the FIFOs: waits that have timed out, and
 * ranges to check. Callers hold the progress lock. */
#ifndef GSH_GPU_KERNEL_NOTES_H
#define GSH_GPU_KERNEL_NOTES_H

#include <gshmem/abi/transport.h>

#include "base/compiler.h"

/* The fields of a FIFO entry, as enum gshmemi_note reads them. */
struct gsh_kernel_note {
    enum gshmemi_note kind;
    unsigned call, width;
    int subject;
    const void *address;
    uint64_t operand, compare;
};

void gsh_kernel_note_take(const struct gsh_kernel_note *note);

/* Reports the missing PEs once the other threads of a collective have had time to name theirs. */
void gsh_kernel_notes_watch(void);

#endif
