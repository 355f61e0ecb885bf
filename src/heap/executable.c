#include "heap/executable.h"

#include <string.h>

static int take_first_object(struct dl_phdr_info *info, size_t size, void *result)
{
    (void)size;
    *(struct gsh_executable *)result =
        (struct gsh_executable){info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return 1;
}

struct gsh_executable gsh_executable_find(void)
{
    struct gsh_executable executable = {0};
    dl_iterate_phdr(take_first_object, &executable);
    return executable;
}

const ElfW(Phdr) * gsh_executable_header(const struct gsh_executable *executable, ElfW(Word) type)
{
    for (int i = 0; i < executable->count; i++)
        if (executable->headers[i].p_type == type)
            return &executable->headers[i];
    return NULL;
}

bool gsh_executable_imports(const char *text)
{
    const struct gsh_executable executable = gsh_executable_find();
    const ElfW(Phdr) *dynamic = gsh_executable_header(&executable, PT_DYNAMIC);
    if (!dynamic)
        return false;
    size_t names = 0, bytes = 0;
    const ElfW(Dyn) *entry = (void *)gsh_executable_at(&executable, dynamic->p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            names = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRSZ)
            bytes = entry->d_un.d_val;
    }
    /* The loader has added the bias already, unless the section is read-only. */
    if (names >= executable.bias)
        names -= executable.bias;
    return memmem(gsh_executable_at(&executable, names), bytes, text, strlen(text)) != NULL;
}
