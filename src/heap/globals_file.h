/* Moves the globals onto a memfd and back, keeping their addresses and contents. While they are on
 * it, peers can map them. globals_move.h says when that is safe. */
#ifndef GSH_HEAP_GLOBALS_FILE_H
#define GSH_HEAP_GLOBALS_FILE_H

#include <sys/types.h>

#include "heap/globals.h"

struct gsh_globals_file {
    struct gsh_globals globals; /* no ranges while there is no file */
    /* Of the first range in the file. Offsets and addresses agree modulo a huge page, or the file
     * could not be mapped with huge pages. Gaps between the ranges are holes. */
    size_t offset;
    int fd;
    dev_t device;
    ino_t inode;
};

/* No other thread or signal handler may run meanwhile. Returns NULL, or why the globals have not
 * all moved; their contents are intact either way. */
const char *gsh_globals_file_create(struct gsh_globals_file *file,
                                    const struct gsh_globals *globals);

/* NULL, or why the file no longer stands for the globals: the program may have closed the
 * descriptor, or mapped something else over them. */
const char *gsh_globals_file_check(const struct gsh_globals_file *file);

/* A copy of the file in private memory, `globals.span` bytes long. NULL if there is no room. */
char *gsh_globals_file_copy(const struct gsh_globals_file *file);

/* Puts such a copy in the file's place, and closes the file. False if the kernel refuses. */
bool gsh_globals_file_replace(struct gsh_globals_file *file, char *copy);

#endif
