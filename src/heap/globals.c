#include "heap/globals.h"

#include <link.h>
#include <unistd.h>

struct executable {
    uintptr_t bias;
    const ElfW(Phdr) * headers;
    int count;
};

struct span {
    uintptr_t start, end;
};

static int take_first_object(struct dl_phdr_info *info, size_t size, void *result)
{
    (void)size;
    *(struct executable *)result =
        (struct executable){info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return 1;
}

static struct executable find_executable(void)
{
    struct executable executable = {0};
    dl_iterate_phdr(take_first_object, &executable);
    return executable;
}

static struct span span_of(const struct executable *executable, int header)
{
    uintptr_t start = executable->bias + executable->headers[header].p_vaddr;
    return (struct span){start, start + executable->headers[header].p_memsz};
}

/* Empty if the executable has no such header. */
static struct span span_of_type(const struct executable *executable, ElfW(Word) type)
{
    for (int i = 0; i < executable->count; i++)
        if (executable->headers[i].p_type == type)
            return span_of(executable, i);
    return (struct span){0, 0};
}

static void add_range(struct gsh_globals *globals, uintptr_t start, uintptr_t end)
{
    if (start >= end)
        return;
    if (globals->count > 0) {
        struct gsh_globals_range *last = &globals->ranges[globals->count - 1];
        if (start <= (uintptr_t)last->base + last->bytes) {
            last->bytes = end - (uintptr_t)last->base;
            return;
        }
    }
    if (globals->count < GSH_GLOBALS_MAX_RANGES) {
        char *base = (char *)start; /* NOLINT(performance-no-int-to-ptr): ELF gives integers */
        globals->ranges[globals->count++] = (struct gsh_globals_range){base, end - start};
    }
}

void gsh_globals_find(struct gsh_globals *globals)
{
    const struct executable executable = find_executable();
    const uintptr_t in_page = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;

    /* The loader rounds both ends of RELRO down. */
    struct span relro = span_of_type(&executable, PT_GNU_RELRO);
    relro.start &= ~in_page;
    relro.end &= ~in_page;

    *globals = (struct gsh_globals){0};
    for (int i = 0; i < executable.count; i++) {
        if (executable.headers[i].p_type != PT_LOAD || !(executable.headers[i].p_flags & PF_W))
            continue;
        const struct span segment = span_of(&executable, i);
        const uintptr_t start = segment.start & ~in_page;
        const uintptr_t end = (segment.end + in_page) & ~in_page;
        add_range(globals, start, end < relro.start ? end : relro.start);
        add_range(globals, start > relro.end ? start : relro.end, end);
    }
}

bool gsh_globals_are_constant(const void *address, size_t bytes)
{
    const struct executable executable = find_executable();
    const uintptr_t start = (uintptr_t)address;
    for (int i = 0; i < executable.count; i++) {
        const ElfW(Phdr) *header = &executable.headers[i];
        const bool constant = header->p_type == PT_GNU_RELRO ||
                              (header->p_type == PT_LOAD && !(header->p_flags & PF_W));
        const struct span span = span_of(&executable, i);
        if (constant && start >= span.start && start < span.end && bytes <= span.end - start)
            return true;
    }
    return false;
}

bool gsh_globals_include_libc(void)
{
    const struct executable executable = find_executable();
    return span_of_type(&executable, PT_INTERP).end == 0;
}
