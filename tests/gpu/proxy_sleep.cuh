/* When the progress thread sleeps, by Linux's counts of its switches. */
#ifndef GSH_TESTS_GPU_PROXY_SLEEP_CUH
#define GSH_TESTS_GPU_PROXY_SLEEP_CUH

#include <filesystem>
#include <fstream>
#include <string>

#include "support.cuh"

struct ProxyThread {
    long sleeps = -1, preemptions = -1, nanoseconds = -1;

    ProxyThread()
    {
        for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
            std::string word;
            if (!(std::ifstream(task.path() / "comm") >> word) || word != "gshmem-progress")
                continue;
            std::ifstream(task.path() / "schedstat") >> nanoseconds;
            for (std::ifstream status(task.path() / "status"); status >> word;) {
                if (word == "voluntary_ctxt_switches:")
                    status >> sleeps;
                if (word == "nonvoluntary_ctxt_switches:")
                    status >> preemptions;
            }
        }
        if (sleeps < 0 || nanoseconds < 0)
            SKIP("this system does not count a thread's switches");
    }
};

/* Whether some window of 20 ms in the next two seconds is as `holds` wants. */
template <class Holds>
static bool sees_window(Holds holds)
{
    for (int window = 0; window < 100; window++) {
        ProxyThread before;
        usleep(20000);
        if (holds(before, ProxyThread()))
            return true;
    }
    return false;
}

static int *start_waiting_kernel(Arena &arena)
{
    int *flag = arena.filled(1, 0);
    launch(1, 1, [=] __device__ { gshmem_int_wait_until(flag, GSHMEM_CMP_EQ, 1); });
    return flag;
}

TEST(the_proxy_sleeps_again_once_kernels_are_silent)
{
    Arena arena;
    int *flag = start_waiting_kernel(arena);
    usleep(50000);
    gshmem_int_p(flag, 1, me);
    finish();
    CHECK(sees_window(
        [](ProxyThread before, ProxyThread after) { return after.sleeps > before.sleeps + 1; }));
}

TEST(the_proxy_stays_awake_on_a_free_core_while_a_kernel_waits)
{
    Arena arena;
    int *flag = start_waiting_kernel(arena);
    usleep(200000); /* longer than earlier calls keep it awake */
    ProxyThread at_first;
    bool stayed_awake = sees_window([](ProxyThread before, ProxyThread after) {
        return after.sleeps == before.sleeps && after.nanoseconds > before.nanoseconds + 10000000;
    });
    bool gave_way = ProxyThread().preemptions > at_first.preemptions;
    gshmem_int_p(flag, 1, me);
    finish();
    if (!stayed_awake && gave_way)
        SKIP("no core was free");
    CHECK(stayed_awake);
}

#endif
