#include "base/base.h"

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace gpusim
{
namespace
{

[[noreturn]] void reject(const char *name, const char *expected)
{
    std::fprintf(stderr, "gpusim: %s=%s is not valid; expected %s\n", name, std::getenv(name),
                 expected);
    std::_Exit(2);
}

const char *lookup(const char *name)
{
    const char *text = std::getenv(name);
    return text && *text ? text : nullptr;
}

// A decimal number with an optional K, M or G.
bool parse_number(const char *text, u64 &value)
{
    char *end = nullptr;
    errno = 0;
    value = std::strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || errno)
        return false;
    if (!*end)
        return true;
    size_t power = std::string_view("KMG").find(*end);
    return power != std::string_view::npos && !end[1] &&
           !__builtin_mul_overflow(value, u64{1024} << (10 * power), &value);
}

u64 number(const char *name, u64 fallback, u64 least, u64 most)
{
    u64 value = fallback;
    const char *text = lookup(name);
    if (text && (!parse_number(text, value) || value < least || value > most)) {
        std::string range = std::to_string(least) + " to " + std::to_string(most);
        reject(name, ("a number from " + range).c_str());
    }
    return value;
}

bool flag(const char *name, bool fallback)
{
    return number(name, fallback, 0, 1);
}

void read_failing_call(Settings &result)
{
    const char *text = lookup("GPUSIM_FAIL");
    if (!text)
        return;
    const char *colon = std::strchr(text, ':');
    result.failing_call = colon ? std::string(text, colon) : text;
    if (std::strncmp(text, "cu", 2) != 0 ||
        (colon &&
         !(parse_number(colon + 1, result.failing_occurrence) && result.failing_occurrence > 0)))
        reject("GPUSIM_FAIL", "a driver call, as in cuMemCreate or cuMemCreate:2");
}

// An index, or a start of a UUID that only one device has. Anything else gives -1.
int named_device(const std::string &name, int count)
{
    if (name.compare(0, 4, "GPU-") != 0) {
        bool is_index = !name.empty() && name.size() < 4 &&
                        name.find_first_not_of("0123456789") == std::string::npos;
        return is_index && std::stoi(name) < count ? std::stoi(name) : -1;
    }
    int found = -1;
    int matches = 0;
    for (int device = 0; device < count; device++) {
        if (uuid_text(device).compare(0, name.size(), name) == 0) {
            found = device;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

// As in CUDA, the list ends at its first bad entry, and one that repeats a device leaves none.
void read_visible_devices(Settings &result)
{
    int *order = result.device_order;
    for (int device = 0; device < max_devices; device++)
        order[device] = device;
    const char *list = std::getenv("CUDA_VISIBLE_DEVICES");
    result.devices = list ? 0 : result.machine_devices;
    while (list) {
        const char *comma = std::strchr(list, ',');
        int device = named_device(comma ? std::string(list, comma) : list, result.machine_devices);
        if (device < 0)
            return;
        int *place = std::find(order, order + max_devices, device);
        if (place < order + result.devices) {
            result.devices = 0;
            return;
        }
        std::swap(*place, order[result.devices++]);
        list = comma ? comma + 1 : nullptr;
    }
}

Settings read_settings()
{
    const char *profile = lookup("GPUSIM_PROFILE");
    bool hostile = profile && std::strcmp(profile, "hostile") == 0;
    if (profile && !hostile && std::strcmp(profile, "normal") != 0)
        reject("GPUSIM_PROFILE", "normal or hostile");

    Settings result{};
    result.seed = number("GPUSIM_SEED", 1, 0, UINT64_MAX);
    result.machine_devices = static_cast<int>(number("GPUSIM_DEVICES", 4, 0, max_devices));
    read_visible_devices(result);
    result.memory = number("GPUSIM_MEMORY", u64{4} << 30, 1, u64{1} << 44);
    result.multiprocessors = static_cast<int>(number("GPUSIM_SMS", 4, 1, 256));
    result.architecture = number("GPUSIM_ARCHITECTURE", 90, 75, 90);
    result.weak_memory = flag("GPUSIM_WEAK_MEMORY", true);
    result.warp_drift = flag("GPUSIM_WARP_DRIFT", true);
    result.buffered_stores = number("GPUSIM_BUFFERED_STORES", 4096, 1, max_buffered_stores);
    if (result.buffered_stores & (result.buffered_stores - 1))
        reject("GPUSIM_BUFFERED_STORES", "a power of two");
    result.peer_access = flag("GPUSIM_PEER_ACCESS", true);
    result.peer_atomics = flag("GPUSIM_PEER_ATOMICS", !hostile);
    result.multicast = flag("GPUSIM_MULTICAST",
                            result.architecture == 90 && result.peer_access && result.peer_atomics);
    result.rdma = flag("GPUSIM_RDMA", false);
    result.orders_rdma = flag("GPUSIM_ORDERS_RDMA", !hostile);
    result.clique = number("GPUSIM_CLIQUE", 0, 0, UINT32_MAX);
    result.imex = flag("GPUSIM_IMEX", true);
    result.isolated = flag("GPUSIM_ISOLATED", false);
    result.nvml = flag("GPUSIM_NVML", true);
    result.host_atomics = flag("GPUSIM_HOST_ATOMICS", !hostile);
    result.free_sm = flag("GPUSIM_FREE_SM", !hostile);
    result.one_queue = flag("GPUSIM_ONE_QUEUE", hostile);
    result.blocking_calls = flag("GPUSIM_BLOCKING_CALLS", hostile);
    result.torn_copies = flag("GPUSIM_TORN_COPIES", hostile);
    result.stall_report = number("GPUSIM_REPORT_STALL", 0, 0, 86400) * 1000 * millisecond;
    read_failing_call(result);
    result.clock_divisor = number("GPUSIM_CLOCK_DIVISOR", 1, 1, 1000000);
    if (const char *path = lookup("GPUSIM_PTXAS"))
        result.ptxas = path;
    if (const char *path = lookup("GPUSIM_COST_FILE"))
        result.cost_file = path;
    result.cost_stamps = number("GPUSIM_COST_STAMPS", 4 << 20, 16, u64{1} << 32);
    result.cost_at_exit = flag("GPUSIM_COST_AT_EXIT", false);
    result.cost_weak_flags = flag("GPUSIM_COST_WEAK_FLAGS", false);
    return result;
}

} // namespace

void fail(CUresult code)
{
    throw Error{code, {}};
}

void fail(CUresult code, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    throw Error{code, message};
}

int process_device(int machine_number)
{
    const int *order = settings().device_order;
    return static_cast<int>(std::find(order, order + max_devices, machine_number) - order);
}

CUuuid uuid_of(int machine_number)
{
    CUuuid uuid{"?gpusim-device"};
    uuid.bytes[0] = static_cast<char>(0xd0 + machine_number);
    return uuid;
}

std::string uuid_text(int machine_number)
{
    CUuuid uuid = uuid_of(machine_number);
    std::string text = "GPU";
    for (int at = 0; at < 16; at++) {
        char digits[3];
        std::snprintf(digits, sizeof digits, "%02x", static_cast<u8>(uuid.bytes[at]));
        text += at == 0 || (at >= 4 && at <= 10 && at % 2 == 0) ? "-" : "";
        text += digits;
    }
    return text;
}

u64 now_ns()
{
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * millisecond + time.tv_nsec;
}

u64 random_bits()
{
    static u64 state = hash(settings().seed);
    state += 0x9e3779b97f4a7c15;
    return hash(state);
}

// Like all of the simulator's state, never destroyed: kernels may run while the process exits.
const Settings &settings()
{
    static const Settings *const instance = new Settings(read_settings());
    return *instance;
}

} // namespace gpusim
