#include "base/address_space.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>

namespace gpusim
{
namespace
{

constexpr u64 guard_bytes = 64 << 10;
// Filling more would make every large, mostly unused heap slow and resident.
constexpr u64 garbage_bytes = 16 << 20;
constexpr u64 trailer_magic = 0x6d6973757067;

struct Table {
    std::mutex mutex;
    std::map<u64, Region> regions;
    // By id. One mapping for each: the memory model knows a word by its CPU address.
    std::map<u64, std::weak_ptr<Mapping>> physical;
    u32 peers[max_devices] = {}; // by owner: the other devices that reach it
};

std::atomic<u64> current_version{1};
std::atomic<u64> in_use[max_devices];

Table &table()
{
    static Table *const instance = new Table;
    return *instance;
}

std::shared_ptr<Allocation> charge(int device, u64 size)
{
    require(size <= settings().memory, CUDA_ERROR_OUT_OF_MEMORY);
    auto allocation = std::make_shared<Allocation>();
    allocation->device = device;
    allocation->charged = size;
    require((in_use[device] += size) <= settings().memory, CUDA_ERROR_OUT_OF_MEMORY);
    return allocation;
}

void fill_with_garbage(const Mapping &bytes)
{
    std::memset(bytes.data, 0xa5, std::min(bytes.size, garbage_bytes));
}

void create_bytes(Allocation &allocation, u64 size, bool exportable)
{
    struct stat status = {};
    if (exportable) {
        int file = allocation.descriptor = memfd_create("gpusim", MFD_CLOEXEC);
        require(file >= 0 && fstat(file, &status) == 0 &&
                    ftruncate(file, static_cast<off_t>(size + sizeof(Trailer))) == 0,
                CUDA_ERROR_OUT_OF_MEMORY);
    }
    allocation.bytes =
        std::make_shared<Mapping>(size, PROT_READ | PROT_WRITE, allocation.descriptor, true);
    Trailer &trailer = *allocation.bytes->trailer;
    trailer.magic = trailer_magic;
    trailer.id = exportable ? status.st_ino : ~allocation.bytes->address();
    trailer.device = machine_device(allocation.device);
    std::lock_guard lock(table().mutex);
    table().physical[trailer.id] = allocation.bytes;
}

std::shared_ptr<Mapping> map_file(int descriptor)
{
    struct stat status = {};
    u64 magic = 0;
    require(fstat(descriptor, &status) == 0);
    off_t size = status.st_size - static_cast<off_t>(sizeof(Trailer));
    require(pread(descriptor, &magic, sizeof magic, size) > 0 && magic == trailer_magic);
    std::lock_guard lock(table().mutex);
    std::shared_ptr<Mapping> bytes = table().physical[status.st_ino].lock();
    if (!bytes)
        bytes = std::make_shared<Mapping>(size, PROT_READ | PROT_WRITE, descriptor, true);
    table().physical[status.st_ino] = bytes;
    return bytes;
}

} // namespace

Mapping::Mapping(u64 bytes, int protection, int descriptor, bool with_trailer) : size(bytes)
{
    int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    if (protection == PROT_NONE)
        flags |= MAP_NORESERVE;
    void *start = mmap(nullptr, size + (with_trailer ? sizeof *trailer : 0), protection, flags,
                       descriptor, 0);
    require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    data = static_cast<u8 *>(start);
    if (struct stat file = {}; descriptor >= 0 && fstat(descriptor, &file) == 0)
        inode = file.st_ino;
    if (with_trailer)
        trailer = reinterpret_cast<Trailer *>(data + size);
}

Mapping::~Mapping()
{
    munmap(data, size + (trailer ? sizeof *trailer : 0));
}

Allocation::~Allocation()
{
    in_use[device] -= charged;
    if (descriptor >= 0)
        close(descriptor);
}

u64 Allocation::base() const
{
    return addresses->address() + guard_bytes;
}

namespace address_space
{

Region allocate(Origin origin, int device, u64 size)
{
    Region region;
    region.origin = origin;
    region.device = device;
    region.size = size;
    region.allocation =
        charge(device, origin == Origin::device_alloc || origin == Origin::pooled ? size : 0);
    Allocation &allocation = *region.allocation;
    require(size < u64{1} << 47, CUDA_ERROR_OUT_OF_MEMORY);
    // The spare byte keeps the next allocation from starting where this one ends.
    allocation.bytes = std::make_shared<Mapping>(size + 1, PROT_READ | PROT_WRITE);
    fill_with_garbage(*allocation.bytes);
    region.bytes = allocation.bytes;
    region.data = allocation.bytes->data;
    if (region.cpu_can_access()) {
        region.base = allocation.bytes->address();
        region.readers = ~0U;
    } else {
        allocation.addresses = std::make_unique<Mapping>(size + 2 * guard_bytes, PROT_NONE);
        region.base = allocation.base();
        std::lock_guard lock(table().mutex);
        region.readers = 1U << device | table().peers[device];
    }
    region.writers = region.readers;
    insert(region);
    return region;
}

std::shared_ptr<Allocation> create_physical(int device, u64 size, bool exportable)
{
    auto allocation = charge(device, size);
    create_bytes(*allocation, size, exportable);
    fill_with_garbage(*allocation->bytes);
    return allocation;
}

std::shared_ptr<Allocation> create_multicast(bool exportable)
{
    auto allocation = std::make_shared<Allocation>();
    create_bytes(*allocation, sizeof(MulticastObject), exportable);
    allocation->bytes->trailer->is_multicast = true;
    return allocation;
}

std::shared_ptr<Allocation> import_physical(int descriptor)
{
    auto allocation = std::make_shared<Allocation>();
    allocation->bytes = map_file(descriptor);
    allocation->device = process_device(allocation->bytes->trailer->device);
    const Trailer &trailer = *allocation->bytes->trailer;
    require(trailer.is_multicast ||
                (trailer.device < settings().machine_devices && !is_isolated(trailer.device)),
            CUDA_ERROR_INVALID_DEVICE);
    allocation->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    require(allocation->descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    return allocation;
}

MemoryName name_of(const Allocation &memory)
{
    return {memory.bytes->trailer->id, getpid(), memory.descriptor};
}

// Negative if the process has let go of it.
static int open_file(MemoryName name)
{
    std::string path =
        "/proc/" + std::to_string(name.process) + "/fd/" + std::to_string(name.descriptor);
    int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    struct stat status = {};
    if (file < 0 || (fstat(file, &status) == 0 && status.st_ino == name.id))
        return file;
    close(file);
    return -1;
}

MemoryName share(u64 base)
{
    Region region = find(base).value_or(Region{});
    Allocation &allocation = *region.allocation;
    Mapping &bytes = *allocation.bytes;
    if (!region.is_shared) {
        int file = allocation.descriptor = memfd_create("gpusim", MFD_CLOEXEC);
        require(file >= 0 && ftruncate(file, static_cast<off_t>(bytes.size)) == 0,
                CUDA_ERROR_OUT_OF_MEMORY);
        Mapping copy(bytes.size, PROT_READ | PROT_WRITE, file);
        std::memcpy(copy.data, bytes.data, bytes.size);
        require(mmap(bytes.data, bytes.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                     0) != MAP_FAILED,
                CUDA_ERROR_OUT_OF_MEMORY);
        bytes.inode = copy.inode;
        region.is_shared = true;
        insert(region);
    }
    return {bytes.inode, getpid(), allocation.descriptor};
}

u64 open_shared(MemoryName name, u64 size, int owner, int device)
{
    Region region;
    region.allocation = std::make_shared<Allocation>();
    Allocation &allocation = *region.allocation;
    allocation.descriptor = open_file(name);
    require(allocation.descriptor >= 0, CUDA_ERROR_INVALID_HANDLE);
    region.bytes = std::make_shared<Mapping>(size, PROT_READ | PROT_WRITE, allocation.descriptor);
    allocation.addresses = std::make_unique<Mapping>(size + 2 * guard_bytes, PROT_NONE);
    region.base = allocation.base();
    region.size = size;
    region.data = region.bytes->data;
    region.origin = Origin::opened;
    region.device = owner;
    region.is_shared = true;
    region.readers = region.writers = 1U << device;
    insert(region);
    return region.base;
}

std::shared_ptr<Mapping> open_memory(MemoryName name)
{
    {
        std::lock_guard lock(table().mutex);
        if (auto known = table().physical[name.id].lock())
            return known;
    }
    Allocation file;
    file.descriptor = open_file(name);
    return file.descriptor >= 0 ? map_file(file.descriptor) : nullptr;
}

u64 bytes_in_use(int device)
{
    return in_use[device];
}

void insert(const Region &region)
{
    std::lock_guard lock(table().mutex);
    table().regions[region.base] = region;
    current_version++;
}

void erase(u64 base)
{
    std::lock_guard lock(table().mutex);
    table().regions.erase(base);
    current_version++;
}

static u32 with_bit(u32 bits, int index, bool set)
{
    return set ? bits | 1U << index : bits & ~(1U << index);
}

void set_access(u64 base, int device, bool read, bool write)
{
    std::lock_guard lock(table().mutex);
    auto found = table().regions.find(base);
    if (found == table().regions.end()) // a stream has freed it
        return;
    Region &region = found->second;
    region.readers = with_bit(region.readers, device, read);
    region.writers = with_bit(region.writers, device, write);
    current_version++;
}

void set_peer_access(int device, int owner, bool allowed)
{
    std::lock_guard lock(table().mutex);
    table().peers[owner] = with_bit(table().peers[owner], device, allowed);
    for (auto &[base, region] : table().regions)
        if (region.device == owner &&
            (region.origin == Origin::device_alloc || region.origin == Origin::variable))
            region.readers = region.writers = with_bit(region.readers, device, allowed);
    current_version++;
}

bool has_peer_access(int device, int owner)
{
    std::lock_guard lock(table().mutex);
    return table().peers[owner] >> device & 1;
}

std::optional<Region> find(u64 address)
{
    std::lock_guard lock(table().mutex);
    auto after = table().regions.upper_bound(address);
    if (after == table().regions.begin() || !(--after)->second.holds(address, 1))
        return std::nullopt;
    return after->second;
}

std::vector<Region> overlapping(u64 base, u64 size)
{
    std::lock_guard lock(table().mutex);
    std::vector<Region> found;
    auto next = table().regions.upper_bound(base);
    if (next != table().regions.begin() && std::prev(next)->second.holds(base, 1))
        --next;
    for (; next != table().regions.end() && next->first < base + size; ++next)
        found.push_back(next->second);
    return found;
}

u64 version()
{
    return current_version;
}

} // namespace address_space
} // namespace gpusim
