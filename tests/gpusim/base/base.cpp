#include "base/base.h"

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

Settings read_settings()
{
    const char *profile = lookup("GPUSIM_PROFILE");
    bool hostile = profile && std::strcmp(profile, "hostile") == 0;
    if (profile && !hostile && std::strcmp(profile, "normal") != 0)
        reject("GPUSIM_PROFILE", "normal or hostile");

    Settings result{};
    result.seed = number("GPUSIM_SEED", 1, 0, UINT64_MAX);
    result.devices = static_cast<int>(number("GPUSIM_DEVICES", 4, 0, max_devices));
    result.memory = number("GPUSIM_MEMORY", u64{4} << 30, 1, u64{1} << 44);
    result.multiprocessors = static_cast<int>(number("GPUSIM_SMS", 4, 1, 256));
    result.weak_memory = flag("GPUSIM_WEAK_MEMORY", true);
    result.peer_access = flag("GPUSIM_PEER_ACCESS", true);
    result.peer_atomics = flag("GPUSIM_PEER_ATOMICS", !hostile);
    result.host_atomics = flag("GPUSIM_HOST_ATOMICS", !hostile);
    result.free_sm = flag("GPUSIM_FREE_SM", !hostile);
    result.one_queue = flag("GPUSIM_ONE_QUEUE", hostile);
    result.blocking_calls = flag("GPUSIM_BLOCKING_CALLS", hostile);
    result.torn_copies = flag("GPUSIM_TORN_COPIES", hostile);
    result.stall_report = number("GPUSIM_REPORT_STALL", 0, 0, 86400) * 1000 * millisecond;
    read_failing_call(result);
    if (const char *path = lookup("GPUSIM_COST_FILE"))
        result.cost_file = path;
    result.cost_stamps = number("GPUSIM_COST_STAMPS", 4 << 20, 16, u64{1} << 32);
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
