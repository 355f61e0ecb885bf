// Two threads reach a static whose constructor calls init. One sleeps on its guard, a global.
#include <shmem.h>

#include <atomic>
#include <chrono>
#include <thread>

static std::atomic<int> arrived;

struct Runtime {
    int pes;
    Runtime()
    {
        while (arrived < 2)
            std::this_thread::yield();
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        shmem_init();
        pes = shmem_n_pes();
    }
};

static int count_pes()
{
    arrived++;
    static const Runtime runtime;
    return runtime.pes;
}

int main()
{
    int theirs = 0;
    std::thread other([&] { theirs = count_pes(); });
    const int mine = count_pes();
    other.join();
    shmem_finalize();
    return mine == 2 && theirs == 2 ? 0 : 1;
}
