// A ring of stamps, numbered from 1 in the order of their stores. Each links to the one before it
// in its bucket of a hash table, so a search goes back in time, and nothing is ever cleared.
#include "cost/stamps.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace gpusim::cost::stamps
{
namespace
{

constexpr u64 bucket_count = 1 << 19;
constexpr u32 recent_intervals = 4096;
// A reader that is further behind its writer than this is charged for a later store than it needed.
constexpr unsigned deepest_search = 256;

struct Stamp {
    u64 earlier;
    Word written;
    u64 old;
    u32 interval;
    Clock clock;
};

// The stamps follow this in the file.
struct Header {
    pthread_mutex_t mutex;
    std::atomic<u32> holders; // of the mutex, which one thread may hold several times
    u64 capacity;
    u64 newest;
    u64 processes;
    struct Start {
        u32 interval;
        u64 first; // no stamp of the interval has a lower number
    } starts[recent_intervals];
    std::atomic<u64> buckets[bucket_count];
};

Header *header;
u64 process_key;
u32 current_interval;
u64 first_of_interval;
Failures failures;

[[noreturn]] void give_up(const char *problem)
{
    const std::string &path = settings().cost_file;
    std::fprintf(stderr, "gpusim: cannot keep the cost meter's history in %s: %s\n",
                 path.empty() ? "memory" : ("GPUSIM_COST_FILE=" + path).c_str(), problem);
    std::_Exit(2);
}

u64 size_for(u64 capacity)
{
    return sizeof(Header) + capacity * sizeof(Stamp);
}

void map(int file, u64 size)
{
    int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
    if (start == MAP_FAILED)
        give_up(std::strerror(errno));
    header = static_cast<Header *>(start);
}

void create(int file)
{
    u64 size = size_for(settings().cost_stamps);
    if (file >= 0 && (ftruncate(file, 0) != 0 || ftruncate(file, static_cast<off_t>(size)) != 0))
        give_up(std::strerror(errno));
    map(file, size);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&header->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    header->capacity = settings().cost_stamps;
}

bool lock_file(int file, int command, short type)
{
    struct flock whole = {};
    whole.l_type = type;
    while (fcntl(file, command, &whole) != 0) {
        if (errno == EAGAIN || errno == EACCES)
            return false;
        if (errno != EINTR)
            give_up(std::strerror(errno));
    }
    return true;
}

// Every user holds a read lock until it ends. So one that gets the write lock is alone, and
// discards what an earlier job left.
void attach(const char *path)
{
    int file = ::open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        give_up(std::strerror(errno));
    if (lock_file(file, F_OFD_SETLK, F_WRLCK))
        create(file);
    lock_file(file, F_OFD_SETLKW, F_RDLCK);
    if (header)
        return;
    struct stat status = {};
    if (fstat(file, &status) != 0 || static_cast<u64>(status.st_size) <= sizeof(Header))
        give_up("the process that created it failed");
    map(file, status.st_size);
    if (size_for(header->capacity) != static_cast<u64>(status.st_size))
        give_up("something else is using the file");
}

Stamp &stamp_numbered(u64 number)
{
    return reinterpret_cast<Stamp *>(header + 1)[number % header->capacity];
}

std::atomic<u64> &bucket_of(const Word &word)
{
    return header->buckets[hash(word.key) % bucket_count];
}

} // namespace

void Lock::lock()
{
    // A stamp is linked only once it is whole, so a process that dies leaves nothing to repair.
    if (pthread_mutex_lock(&header->mutex) == EOWNERDEAD) {
        pthread_mutex_consistent(&header->mutex);
        header->holders = 0;
    }
    header->holders++;
}

void Lock::unlock()
{
    header->holders--;
    pthread_mutex_unlock(&header->mutex);
}

void open()
{
    if (settings().cost_file.empty())
        create(-1);
    else
        attach(settings().cost_file.c_str());
    Lock lock;
    std::lock_guard held(lock);
    process_key = hash(~++header->processes);
}

void begin_interval(u32 interval)
{
    Lock lock;
    std::lock_guard held(lock);
    Header::Start &start = header->starts[interval % recent_intervals];
    if (start.interval != interval)
        start = {interval, header->newest + 1};
    current_interval = interval;
    first_of_interval = start.first;
    failures = {};
}

Word word_at(const Region *region, const u8 *data, unsigned bytes, u64 value)
{
    auto address = reinterpret_cast<u64>(data);
    u64 offset = address % 8;
    const Mapping *mapping = region ? region->bytes.get() : nullptr;
    u64 origin =
        mapping && mapping->inode ? hash(mapping->inode) - mapping->address() : process_key;
    u64 mask = low_bits(u64{8} * bytes) << 8 * offset;
    return {origin + address - offset, mask, value << 8 * offset & mask};
}

void leave(const Word &written, u64 old, const Clock &clock)
{
    Lock lock;
    std::lock_guard held(lock);
    std::atomic<u64> &bucket = bucket_of(written);
    u64 number = ++header->newest;
    stamp_numbered(number) = {bucket, written, old & written.mask, current_interval, clock};
    bucket = number;
}

void take(const Word &seen, Clock &clock, const std::function<bool(u64)> &would_do)
{
    // Most looks are polls of a word that nobody has written. A value can be ahead of its stamp
    // only while its writer holds the lock.
    if (header->holders == 0 && bucket_of(seen) < first_of_interval)
        return;
    Lock lock;
    std::lock_guard held(lock);
    u64 value = seen.value;
    u64 unexplained = seen.mask;
    unsigned depth = 0;
    for (u64 number = bucket_of(seen); unexplained && number >= first_of_interval;) {
        if (header->newest - number >= header->capacity) {
            failures.overwritten++;
            return;
        }
        const Stamp &stamp = stamp_numbered(number);
        number = stamp.earlier;
        u64 bits = stamp.written.mask & unexplained;
        // A store of another value has not arrived yet, or has been overwritten.
        if (stamp.written.key != seen.key || stamp.interval < current_interval || !bits ||
            (stamp.written.value ^ value) & bits)
            continue;
        u64 before = (value & ~bits) | (stamp.old & bits);
        if (stamp.interval > current_interval) {
            // Its process has moved on, which is fine unless the reader needed this very store.
            failures.out_of_step += !would_do(before);
            value = before;
        } else if (clock.is_before(stamp.clock) && ++depth < deepest_search && would_do(before)) {
            value = before;
        } else {
            clock.join(stamp.clock);
            unexplained &= ~bits;
        }
    }
}

Failures failures_so_far()
{
    return failures;
}

} // namespace gpusim::cost::stamps
