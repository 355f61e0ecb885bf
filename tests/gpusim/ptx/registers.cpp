#include "ptx/registers.h"

#include <elf.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace gpusim
{
namespace
{

// The section .nv.info is a run of these.
struct Attribute {
    static constexpr u8 sized_format = 4;
    static constexpr u8 register_count = 0x2f;

    u8 format;
    u8 kind;
    u16 value; // in the sized format, how many bytes follow
};

struct RegisterCount {
    u32 symbol;
    u32 registers;
};

std::string_view part_of(std::string_view bytes, u64 offset, u64 size)
{
    if (offset > bytes.size() || size > bytes.size() - offset)
        fail(CUDA_ERROR_INVALID_IMAGE, "the machine code in the fat binary is cut short");
    return bytes.substr(offset, size);
}

template <typename T>
T read(std::string_view bytes, u64 offset)
{
    T value;
    std::memcpy(&value, part_of(bytes, offset, sizeof value).data(), sizeof value);
    return value;
}

class Elf
{
public:
    explicit Elf(std::string_view file) : bytes(file), header(read<Elf64_Ehdr>(file, 0)) {}

    // Empty if there is none.
    std::string_view section_named(std::string_view name) const
    {
        for (u32 index = 0; index < header.e_shnum; index++)
            if (string_at(contents(section(header.e_shstrndx)), section(index).sh_name) == name)
                return contents(section(index));
        return {};
    }

    static std::string_view string_at(std::string_view table, u64 offset)
    {
        return part_of(table, offset, table.find('\0', offset) - offset);
    }

private:
    Elf64_Shdr section(u32 index) const
    {
        return read<Elf64_Shdr>(bytes, header.e_shoff + u64{index} * header.e_shentsize);
    }
    std::string_view contents(const Elf64_Shdr &of) const
    {
        return part_of(bytes, of.sh_offset, of.sh_size);
    }

    std::string_view bytes;
    Elf64_Ehdr header;
};

struct ScratchFolder {
    std::string path;

    ScratchFolder()
    {
        std::error_code ignored;
        path = std::filesystem::temp_directory_path(ignored) / "gpusim-XXXXXX";
        if (!mkdtemp(path.data()))
            fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot make %s: %s", path.c_str(), strerror(errno));
    }
    ScratchFolder(const ScratchFolder &) = delete;
    ~ScratchFolder()
    {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }
};

} // namespace

RegisterCounts read_register_counts(std::string_view cubin)
{
    Elf elf(cubin);
    std::string_view info = elf.section_named(".nv.info");
    std::string_view symbols = elf.section_named(".symtab");
    std::string_view names = elf.section_named(".strtab");
    RegisterCounts counts;
    for (u64 at = 0; at < info.size();) {
        auto attribute = read<Attribute>(info, at);
        at += sizeof attribute;
        if (attribute.format != Attribute::sized_format)
            continue;
        if (attribute.kind == Attribute::register_count) {
            auto count = read<RegisterCount>(info, at);
            auto symbol = read<Elf64_Sym>(symbols, count.symbol * sizeof(Elf64_Sym));
            counts[std::string(Elf::string_at(names, symbol.st_name))] = count.registers;
        }
        at += attribute.value;
    }
    return counts;
}

RegisterCounts compile_for_register_counts(const std::string &ptx)
{
    ScratchFolder folder;
    std::string input = folder.path + "/module.ptx";
    std::string output = folder.path + "/module.cubin";
    std::ofstream(input) << ptx;
    const char *ptxas = settings().ptxas.c_str();
    bool specific = ptx.find(".target sm_90a") != std::string::npos;
    const char *arguments[] = {ptxas,         specific ? "-arch=sm_90a" : "-arch=sm_90",
                               "-o",          output.c_str(),
                               input.c_str(), nullptr};
    pid_t child = 0;
    if (int error =
            posix_spawnp(&child, ptxas, nullptr, nullptr, const_cast<char **>(arguments), environ))
        fail(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "cannot run GPUSIM_PTXAS=%s: %s", ptxas,
             strerror(error));
    // The program may reap its children itself, so the output tells of success, not the status.
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    std::ifstream file(output, std::ios::binary);
    std::string cubin{std::istreambuf_iterator<char>(file), {}};
    if (cubin.empty())
        fail(CUDA_ERROR_INVALID_PTX, "%s could not compile the module", ptxas);
    return read_register_counts(cubin);
}

} // namespace gpusim
