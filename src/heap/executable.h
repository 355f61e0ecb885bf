/* The program's executable, as its ELF headers describe it. */
#ifndef GSH_HEAP_EXECUTABLE_H
#define GSH_HEAP_EXECUTABLE_H

#include <link.h>

#include "base/compiler.h"

struct gsh_executable {
    uintptr_t bias; /* what the loader added to every address in the file */
    const ElfW(Phdr) * headers;
    int count;
};

struct gsh_executable gsh_executable_find(void);

/* The first program header of a type, or NULL. */
const ElfW(Phdr) * gsh_executable_header(const struct gsh_executable *executable, ElfW(Word) type);

/* Where an address in the file is in memory. */
static inline char *gsh_executable_at(const struct gsh_executable *executable, ElfW(Addr) address)
{
    return (char *)(executable->bias + address); /* NOLINT(performance-no-int-to-ptr) */
}

/* True if the name of a symbol that the executable imports contains `text`. */
bool gsh_executable_imports(const char *text);

#endif
