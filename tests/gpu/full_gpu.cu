/* Every GPU is full of waiting blocks, so only they can serve the inbox. */
#include "fill_gpu.cuh"

enum Way { BLOCK_WAIT, THREAD_WAIT, ANY_WAIT, TESTS, SIGNAL_FETCHES, ATOMIC_FETCHES, WAYS };

struct Receiver {
    Way way;
    uint64_t *signal, goal;
    const byte *box;
    size_t bytes;

    __device__ void wait_alone() const
    {
        if (way == THREAD_WAIT)
            gshmem_signal_wait_until(signal, GSHMEM_CMP_GE, goal);
        if (way == ANY_WAIT)
            gshmem_uint64_wait_until_any(signal, 1, nullptr, GSHMEM_CMP_GE, goal);
        while (way == TESTS && !gshmem_uint64_test(signal, GSHMEM_CMP_GE, goal))
            continue;
        while (way == SIGNAL_FETCHES && gshmem_signal_fetch(signal) < goal)
            continue;
        while (way == ATOMIC_FETCHES && gshmem_uint64_atomic_fetch(signal, gshmem_my_pe()) < goal)
            continue;
    }

    __device__ void operator()() const
    {
        if (way == BLOCK_WAIT)
            gshmem_signal_wait_until_block(signal, GSHMEM_CMP_GE, goal);
        else if (threadIdx.x == 0)
            wait_alone();
        __syncthreads();
        /* From the end, which is what a signal would overtake. */
        for (size_t i = threadIdx.x; i < min(bytes, (size_t)256); i += blockDim.x)
            KERNEL_CHECK_EQ(box[bytes - 1 - i], pattern(previous_pe(), bytes - 1 - i));
    }
};

TEST(short_host_calls_reach_full_gpus_however_they_wait)
{
    constexpr size_t bytes = 4091;
    for (int way = 0; way < WAYS; way++) {
        CASE("way %d", way);
        Arena arena;
        byte *box = arena.filled(bytes + 4, untouched) + 3;
        uint64_t *signal = arena.filled<uint64_t>(1, 0);
        int *words = arena.filled(3, 5);
        byte source[bytes]; /* on the stack, so that the calls need not ask CUDA about it */
        memcpy(source, pattern_of(me, bytes).data(), bytes);

        fill_gpu(33, Receiver{(Way)way, signal, 7, box, bytes});
        gshmem_int_p(&words[0], me, next);
        CHECK_EQ(gshmem_int_atomic_fetch_add(&words[1], 2, next), 5);
        CHECK_EQ(gshmem_int_atomic_compare_swap(&words[1], 7, -1, next), 7);
        gshmem_signal_set(signal, 2, next);
        gshmem_signal_add(signal, 1, next);
        gshmem_putmem_signal(box, source, bytes, signal, 4, GSHMEM_SIGNAL_ADD, next);
        gshmem_quiet();
        finish();

        CHECK_HOLDS(words, {previous, -1, 5});
        CHECK_HOLDS(box - 1, {untouched, pattern(previous, 0)});
        CHECK_HOLDS(box, pattern_of(previous, bytes));
        CHECK_HOLDS(box + bytes, {untouched});
    }
}

/* PE 0's host reaches the others while they wait for its kernel, and then for its lock. This needs
 * a GPU on which one kernel shuts out the next, as under the hostile profile. */
TEST(a_barrier_and_a_lock_serve_the_host_too)
{
    Arena arena;
    int *word = arena.filled(1, 0);
    long *lock = arena.filled(1, 0L);
    if (me == 0)
        gshmem_set_lock(lock);
    shmem_barrier_all();
    auto meet = [=] __device__ {
        gshmem_barrier_all_block();
        if (gshmem_my_pe() != 0 && threadIdx.x == 0) {
            gshmem_set_lock(lock);
            gshmem_clear_lock(lock);
        }
    };
    auto count_on_all = [=](int expected) {
        usleep(20000); /* makes it likely that they are waiting; either order is right */
        for (int pe = 0; pe < n_pes; pe++)
            CHECK_EQ(gshmem_int_atomic_fetch_inc(word, pe), expected);
    };
    if (me == 0)
        count_on_all(0);
    launch(1, 32, meet);
    if (me == 0) {
        CUDA(cudaDeviceSynchronize());
        count_on_all(1);
        gshmem_clear_lock(lock);
    }
    finish();
    CHECK_HOLDS(word, {2});
}

#ifndef GSHMEM_P2P_ONLY
#include "inbox_order.cuh"
#endif
