#include "cost/ledger.h"

#include "cost/meter.h"

#include <cstdio>
#include <map>

namespace gpusim::cost
{
namespace
{

struct Ledger {
    std::mutex round;
    std::map<int, Account> accounts;
};

Ledger &ledger = *new Ledger;

void begin_interval()
{
    if (!enabled)
        stamps::open();
    enabled = true;
    ledger.accounts.clear();
    stamps::begin_interval(++interval);
}

void enable_if_asked()
{
    if (!enabled && !settings().cost_file.empty())
        begin_interval();
}

std::string line_for(const char *label, int number, const Account &account)
{
    std::string line = std::string("cost ") + label;
    auto add = [&](const char *name, u64 value) {
        line.append(" ").append(name).append("=").append(std::to_string(value));
    };
    add("device",
        number / service_account * service_account + machine_device(number % service_account));
    add("launches", account.longest.counts[launch]);
    add("hops", account.longest.counts[hop]);
    add("reads", account.longest.counts[peer_read]);
    add("fences", account.longest.counts[fence]);
    add("pcie", account.longest.counts[pcie]);
    line += " grids=" + (account.grids ? account.shapes : "none");
    add("blocks", account.blocks);
    add("movers", account.movers);
    add("all_fences", account.fences);
    add("peer_read", account.read[peer]);
    add("peer_written", account.written[peer]);
    add("host_read", account.read[host]);
    add("host_written", account.written[host]);
    add("copies", account.copies);
    add("copy_bytes", account.copy_bytes);
    add("stream_ops", account.stream_operations);
    add("pinned_polls", account.pinned_polls);
    add("instructions", account.instructions);
    if (u64 lost = stamps::failures_so_far().total())
        add("lost", lost);
    return line + "\n";
}

void report(const char *label)
{
    if (!enabled)
        std::fprintf(stderr,
                     "gpusim: nothing was counted for '%s': call cuGpusimCost(NULL) first, or "
                     "set GPUSIM_COST_FILE\n",
                     label);
    if (stamps::failures_so_far().out_of_step)
        std::fprintf(stderr,
                     "gpusim: the counts of '%s' may be too low, as it waited for a process that "
                     "has called cuGpusimCost more often\n",
                     label);
    if (stamps::failures_so_far().overwritten)
        std::fprintf(stderr,
                     "gpusim: the counts of '%s' may be too low, as its stores outran the meter's "
                     "history; raise GPUSIM_COST_STAMPS\n",
                     label);
    // A line is written at once, so that those of several processes do not mix.
    std::fflush(stdout);
    for (const auto &[number, account] : ledger.accounts) {
        std::fputs(line_for(label, number, account).c_str(), stdout);
        std::fflush(stdout);
    }
}

} // namespace

void initialize()
{
    // A kernel can only be running if cuInit has been here before.
    static std::once_flag once;
    std::call_once(once, [] {
        std::lock_guard held(ledger.round);
        enable_if_asked();
    });
}

std::mutex &round_mutex()
{
    return ledger.round;
}

Account &account(int number)
{
    return ledger.accounts[number];
}

} // namespace gpusim::cost

// Prints what was counted since the last call, if there is a label, and starts again.
extern "C" void cuGpusimCost(const char *label)
{
    using namespace gpusim::cost;
    std::lock_guard held(ledger.round);
    enable_if_asked();
    if (label)
        report(label);
    begin_interval();
}
