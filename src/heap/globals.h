/* Finds the executable's global and static variables in its ELF program headers. */
#ifndef GSH_HEAP_GLOBALS_H
#define GSH_HEAP_GLOBALS_H

#include "base/compiler.h"

enum { GSH_GLOBALS_MAX_RANGES = 4 };

struct gsh_globals {
    int count;
    /* Whole writable pages, RELRO left out, in address order; touching ranges are merged. */
    struct gsh_globals_range {
        char *base;
        size_t bytes;
    } ranges[GSH_GLOBALS_MAX_RANGES];
    size_t span; /* from the start of the first range to the end of the last */
};

void gsh_globals_find(struct gsh_globals *globals);

/* True for a range inside the executable's read-only data (const globals, RELRO). */
bool gsh_globals_are_constant(const void *address, size_t bytes);

/* For reading whole pages of the executable: any type may be there, and ASan's red zones too. */
typedef uint64_t __attribute__((may_alias)) gsh_globals_word;
#define GSH_GLOBALS_UNCHECKED __attribute__((no_sanitize("address", "thread")))

#endif
