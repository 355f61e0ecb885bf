/* Notes are FIFO entries that a kernel addresses to its own host: a wait has timed out, or a range
 * is to be checked. Callers hold the main worker's lock. */
#ifndef GSH_GPU_KERNEL_NOTES_H
#define GSH_GPU_KERNEL_NOTES_H

#include "base/word.h"

/* A decoded FIFO entry. In a note, enum gshmemi_note says what the fields mean. */
struct gsh_fifo_entry {
    int pe;
    unsigned call;
    bool fetches, checked, unordered;
    char *address;
    struct gsh_word_op action;
};

void gsh_kernel_note_take(const struct gsh_fifo_entry *note);

/* Reports the missing PEs once the other threads of a collective have had time to name theirs. */
void gsh_kernel_notes_watch(void);

#endif
