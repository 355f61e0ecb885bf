#include "heap/globals.h"

#include <unistd.h>

#include "heap/executable.h"

struct span {
    uintptr_t start, end;
};

/* Empty without a header. */
static struct span span_of(const struct gsh_executable *executable, const ElfW(Phdr) * header)
{
    if (!header)
        return (struct span){0, 0};
    uintptr_t start = executable->bias + header->p_vaddr;
    return (struct span){start, start + header->p_memsz};
}

static void add_range(struct gsh_globals *globals, uintptr_t start, uintptr_t end)
{
    if (start >= end)
        return;
    struct gsh_globals_range *last = globals->count ? &globals->ranges[globals->count - 1] : NULL;
    if (last && start <= (uintptr_t)last->base + last->bytes) {
        last->bytes = end - (uintptr_t)last->base;
    } else if (globals->count < GSH_GLOBALS_MAX_RANGES) {
        char *base = (char *)start; /* NOLINT(performance-no-int-to-ptr): ELF gives integers */
        globals->ranges[globals->count++] = (struct gsh_globals_range){base, end - start};
    } else {
        return;
    }
    globals->span = end - (uintptr_t)globals->ranges[0].base;
}

void gsh_globals_find(struct gsh_globals *globals)
{
    const struct gsh_executable executable = gsh_executable_find();
    const uintptr_t in_page = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;

    /* The loader rounds both ends of RELRO down. */
    struct span relro = span_of(&executable, gsh_executable_header(&executable, PT_GNU_RELRO));
    relro.start &= ~in_page;
    relro.end &= ~in_page;

    *globals = (struct gsh_globals){0};
    for (int i = 0; i < executable.count; i++) {
        if (executable.headers[i].p_type != PT_LOAD || !(executable.headers[i].p_flags & PF_W))
            continue;
        const struct span segment = span_of(&executable, &executable.headers[i]);
        const uintptr_t start = segment.start & ~in_page;
        const uintptr_t end = (segment.end + in_page) & ~in_page;
        add_range(globals, start, gsh_min(end, relro.start));
        add_range(globals, gsh_max(start, relro.end), end);
    }
}

bool gsh_globals_are_constant(const void *address, size_t bytes)
{
    const struct gsh_executable executable = gsh_executable_find();
    const uintptr_t start = (uintptr_t)address;
    for (int i = 0; i < executable.count; i++) {
        const ElfW(Phdr) *header = &executable.headers[i];
        const bool constant = header->p_type == PT_GNU_RELRO ||
                              (header->p_type == PT_LOAD && !(header->p_flags & PF_W));
        const struct span span = span_of(&executable, header);
        if (constant && start >= span.start && start < span.end && bytes <= span.end - start)
            return true;
    }
    return false;
}
