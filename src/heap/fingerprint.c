#include "heap/fingerprint.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "heap/executable.h"
#include "heap/globals.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

GSH_GLOBALS_UNCHECKED static uint64_t mix_bytes(uint64_t hash, const char *data, size_t bytes)
{
    typedef gsh_globals_word __attribute__((aligned(1))) word;
    for (; bytes >= sizeof(word); data += sizeof(word), bytes -= sizeof(word))
        hash = mix(hash, *(const word *)data);
    while (bytes-- > 0)
        hash = mix(hash, (unsigned char)*data++);
    return hash;
}

/* 0 if this segment of notes has none. A note is a header, its owner's name and its value. */
static uint64_t hash_build_id(const char *notes, size_t bytes, size_t alignment)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t value = gsh_round_up(at + sizeof *note + note->n_namesz, alignment);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            strcmp((const char *)(note + 1), ELF_NOTE_GNU) == 0)
            return mix_bytes(1, notes + value, note->n_descsz);
        at = gsh_round_up(value + note->n_descsz, alignment);
    }
    return 0;
}

uint64_t gsh_fingerprint_of_executable(void)
{
    const struct gsh_executable executable = gsh_executable_find();
    const ElfW(Phdr) *end = executable.headers + executable.count;
    uint64_t hash = 0;
    for (const ElfW(Phdr) *header = executable.headers; header < end && !hash; header++)
        if (header->p_type == PT_NOTE)
            hash = hash_build_id(gsh_executable_at(&executable, header->p_vaddr), header->p_memsz,
                                 gsh_max(header->p_align, 4));
    if (hash)
        return hash;
    for (const ElfW(Phdr) *header = executable.headers; header < end; header++)
        if (header->p_type == PT_LOAD && (header->p_flags & (PF_R | PF_W)) == PF_R)
            hash =
                mix_bytes(hash, gsh_executable_at(&executable, header->p_vaddr), header->p_filesz);
    return hash;
}

struct file {
    const char *data;
    size_t bytes;
};

/* NULL for a range that the file does not hold. The loader never checked the section headers. */
static const void *part_of(struct file file, size_t offset, size_t bytes)
{
    return offset <= file.bytes && bytes <= file.bytes - offset ? file.data + offset : NULL;
}

/* A sum, so that the order of the table does not count. */
static uint64_t hash_symbols(const ElfW(Sym) * symbols, size_t count, struct file names,
                             uintptr_t bias)
{
    struct gsh_globals globals;
    gsh_globals_find(&globals);
    uint64_t sum = mix(1, globals.span);
    for (const ElfW(Sym) *symbol = symbols; symbol < symbols + count; symbol++) {
        size_t offset = bias + symbol->st_value - (uintptr_t)globals.ranges[0].base;
        if (offset > globals.span || symbol->st_name >= names.bytes ||
            ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
            continue;
        const char *name = names.data + symbol->st_name;
        sum += mix_bytes(mix(mix(1, offset), symbol->st_size), name,
                         strnlen(name, names.bytes - symbol->st_name));
    }
    return sum;
}

/* 0 without a symbol table, or if the file is not the executable, as after `ld.so program`. */
static uint64_t hash_symbol_table(struct file file)
{
    const struct gsh_executable executable = gsh_executable_find();
    const size_t headers_bytes = (size_t)executable.count * sizeof *executable.headers;
    const ElfW(Ehdr) *elf = (const void *)file.data;
    const void *headers = part_of(file, elf->e_phoff, headers_bytes);
    const ElfW(Shdr) *sections = part_of(file, elf->e_shoff, elf->e_shnum * sizeof *sections);
    if (!headers || !sections || memcmp(headers, executable.headers, headers_bytes) != 0)
        return 0;
    for (const ElfW(Shdr) *table = sections; table < sections + elf->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= elf->e_shnum)
            continue;
        const ElfW(Shdr) *strings = &sections[table->sh_link];
        struct file names = {part_of(file, strings->sh_offset, strings->sh_size), strings->sh_size};
        const ElfW(Sym) *symbols = part_of(file, table->sh_offset, table->sh_size);
        if (symbols && names.data)
            return hash_symbols(symbols, table->sh_size / sizeof *symbols, names, executable.bias);
    }
    return 0;
}

uint64_t gsh_fingerprint_of_globals(void)
{
    uint64_t hash = 0;
    struct stat status;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0) {
        char *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data != MAP_FAILED) {
            hash = hash_symbol_table((struct file){data, (size_t)status.st_size});
            munmap(data, (size_t)status.st_size);
        }
    }
    if (fd >= 0)
        close(fd);
    return hash ? hash : gsh_fingerprint_of_executable();
}
