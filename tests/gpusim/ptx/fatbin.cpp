// Finds the PTX and the machine code in nvcc's fat binaries.
#include "ptx/module.h"

#include <lz4.h>
#include <zstd.h>

namespace gpusim
{
namespace
{

constexpr u32 wrapper_magic = 0x466243b1;
constexpr u32 header_magic = 0xba55ed50;
constexpr u32 elf_magic = 0x464c457f;
constexpr u16 ptx_kind = 1;
constexpr u16 cubin_kind = 2;
constexpr u64 lz4_flag = 0x2000;
constexpr u64 zstd_flag = 0x8000;

struct Wrapper {
    u32 magic;
    u32 version;
    const void *binary;
    const void *const *objects; // version 2: what the device linker was given, null-terminated
};

struct Header {
    u32 magic;
    u16 version;
    u16 header_size;
    u64 size;
};

struct Entry {
    u16 kind;
    u16 version;
    u32 header_size;
    u64 payload_size;
    u32 compressed_size;
    u32 unused_20[2];
    u32 architecture;
    u64 unused_32;
    u64 flags;
    u64 unused_48;
    u64 full_size;
};

template <typename T>
T read(const void *from)
{
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

std::string payload_of(const char *start)
{
    auto entry = read<Entry>(start);
    const char *payload = start + entry.header_size;
    if (!(entry.flags & (lz4_flag | zstd_flag)))
        return {payload, entry.payload_size};
    std::string bytes(entry.full_size, '\0');
    if (entry.flags & lz4_flag
            ? LZ4_decompress_safe(payload, bytes.data(), static_cast<int>(entry.compressed_size),
                                  static_cast<int>(bytes.size())) < 0
            : ZSTD_isError(
                  ZSTD_decompress(bytes.data(), bytes.size(), payload, entry.compressed_size)))
        fail(CUDA_ERROR_INVALID_IMAGE, "the fat binary does not decompress");
    return bytes;
}

std::vector<const char *> entries_of(const void *binary, u16 kind)
{
    auto header = read<Header>(binary);
    require(header.magic == header_magic, CUDA_ERROR_INVALID_IMAGE);
    std::vector<const char *> entries;
    const char *next = static_cast<const char *>(binary) + header.header_size;
    for (const char *end = next + header.size; next < end;) {
        auto entry = read<Entry>(next);
        require(entry.header_size >= sizeof entry, CUDA_ERROR_INVALID_IMAGE);
        if (entry.kind == kind)
            entries.push_back(next);
        next += entry.header_size + entry.payload_size;
    }
    return entries;
}

// The newest PTX that the simulated device could run or, failing that, the oldest.
u32 preference(u32 architecture)
{
    return architecture <= settings().architecture ? 10000 + architecture : 10000 - architecture;
}

void add_best_ptx(const void *binary, Code &code)
{
    const char *best = nullptr;
    for (const char *entry : entries_of(binary, ptx_kind))
        if (!best || preference(read<Entry>(entry).architecture) >
                         preference(read<Entry>(best).architecture))
            best = entry;
    if (!best)
        return;
    std::string &text = code.units.emplace_back(payload_of(best));
    text.resize(std::strlen(text.c_str()));
}

void add_register_counts(const void *binary, Code &code)
{
    for (const char *entry : entries_of(binary, cubin_kind))
        if (read<Entry>(entry).architecture == settings().architecture)
            code.registers = read_register_counts(payload_of(entry));
}

} // namespace

Code extract_code(const void *image)
{
    Code code;
    u32 magic = read<u32>(image);
    if (magic == wrapper_magic) {
        auto wrapper = read<Wrapper>(image);
        if (wrapper.version == 2)
            for (const void *const *object = wrapper.objects; *object; object++)
                add_best_ptx(*object, code);
        else
            add_best_ptx(wrapper.binary, code);
        add_register_counts(wrapper.binary, code);
    } else if (magic == header_magic) {
        add_best_ptx(image, code);
        add_register_counts(image, code);
    } else if (magic != elf_magic) {
        code.units.emplace_back(static_cast<const char *>(image));
        require(code.units[0].find(".version") != std::string::npos, CUDA_ERROR_INVALID_IMAGE);
    }
    if (code.units.empty())
        fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
             "the code holds no PTX; build it with -arch=sm_90, or in CMake CUDA_ARCHITECTURES=90");
    if (code.registers.empty() && code.units.size() == 1 && !settings().ptxas.empty())
        code.registers = compile_for_register_counts(code.units[0]);
    return code;
}

} // namespace gpusim
