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

// Follows the bytes of exportable memory in its file.
struct Trailer {
    u64 magic;
    u64 device;
};

struct Table {
    std::mutex mutex;
    std::map<u64, Region> regions;
    std::map<ino_t, std::weak_ptr<Allocation>> files;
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

void map_garbage(Allocation &allocation, u64 size)
{
    allocation.bytes =
        std::make_shared<Mapping>(size, PROT_READ | PROT_WRITE, allocation.descriptor);
    std::memset(allocation.bytes->data, 0xa5, std::min(size, garbage_bytes));
}

} // namespace

Mapping::Mapping(u64 bytes, int protection, int descriptor) : size(bytes)
{
    int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    if (protection == PROT_NONE)
        flags |= MAP_NORESERVE;
    void *start = mmap(nullptr, size, protection, flags, descriptor, 0);
    require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    data = static_cast<u8 *>(start);
    if (struct stat file = {}; descriptor >= 0 && fstat(descriptor, &file) == 0)
        inode = file.st_ino;
}

Mapping::~Mapping()
{
    munmap(data, size);
}

Allocation::~Allocation()
{
    in_use[device] -= charged;
    if (descriptor >= 0)
        close(descriptor);
}

namespace address_space
{

Region allocate(Origin origin, int device, u64 size)
{
    Region region;
    region.origin = origin;
    region.device = device;
    region.size = size;
    region.allocation = charge(device, origin == Origin::device_alloc ? size : 0);
    Allocation &allocation = *region.allocation;
    require(size < u64{1} << 47, CUDA_ERROR_OUT_OF_MEMORY);
    // The spare byte keeps the next allocation from starting where this one ends.
    map_garbage(allocation, size + 1);
    region.bytes = allocation.bytes;
    region.data = allocation.bytes->data;
    if (region.cpu_can_access()) {
        region.base = allocation.bytes->address();
        region.readers = ~0U;
    } else {
        allocation.addresses = std::make_unique<Mapping>(size + 2 * guard_bytes, PROT_NONE);
        region.base = allocation.addresses->address() + guard_bytes;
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
    if (exportable) {
        int file = allocation->descriptor = memfd_create("gpusim", MFD_CLOEXEC);
        Trailer trailer{trailer_magic, static_cast<u64>(device)};
        struct stat status = {};
        require(file >= 0 && fstat(file, &status) == 0 &&
                    pwrite(file, &trailer, sizeof trailer, static_cast<off_t>(size)) > 0,
                CUDA_ERROR_OUT_OF_MEMORY);
        std::lock_guard lock(table().mutex);
        table().files[status.st_ino] = allocation;
    }
    map_garbage(*allocation, size);
    return allocation;
}

std::shared_ptr<Allocation> import_physical(int descriptor)
{
    struct stat status = {};
    Trailer trailer{};
    require(fstat(descriptor, &status) == 0);
    off_t size = status.st_size - static_cast<off_t>(sizeof trailer);
    require(pread(descriptor, &trailer, sizeof trailer, size) > 0 &&
            trailer.magic == trailer_magic);
    require(trailer.device < static_cast<u64>(settings().devices), CUDA_ERROR_INVALID_DEVICE);

    // One mapping per file: the memory model knows a word by its CPU address.
    std::lock_guard lock(table().mutex);
    if (auto known = table().files[status.st_ino].lock())
        return known;
    auto allocation = std::make_shared<Allocation>();
    allocation->device = static_cast<int>(trailer.device);
    allocation->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    require(allocation->descriptor >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    allocation->bytes = std::make_shared<Mapping>(size, PROT_READ | PROT_WRITE, descriptor);
    table().files[status.st_ino] = allocation;
    return allocation;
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
    Region &region = table().regions.at(base);
    region.readers = with_bit(region.readers, device, read);
    region.writers = with_bit(region.writers, device, write);
    current_version++;
}

void set_peer_access(int device, int owner, bool allowed)
{
    std::lock_guard lock(table().mutex);
    table().peers[owner] = with_bit(table().peers[owner], device, allowed);
    for (auto &[base, region] : table().regions)
        if (region.device == owner && !region.cpu_can_access() && region.origin != Origin::mapped)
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
