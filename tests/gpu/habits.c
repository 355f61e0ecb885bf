/* What CUDA programs do around gshmem's calls. Each job starts with a plain shmem_init, and
 * Driver.cmake has the lines that must end some of them. */
#include "driver.h"

static void choose_gpu(int ordinal)
{
    int count;
    CUcontext context;
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    CU(cuDevicePrimaryCtxRetain, &context, ordinal % count);
    CU(cuCtxSetCurrent, context);
}

static CUdevice current_gpu(void)
{
    CUdevice device;
    CU(cuCtxGetDevice, &device);
    return device;
}

static unsigned context_flags(void)
{
    unsigned flags;
    CU(cuCtxGetFlags, &flags);
    return flags;
}

/* The last PE's memset is late, and must not erase the put that follows the barrier. */
static void check_memset_then_put(void)
{
    int *box = gshmem_malloc(sizeof *box);
    if (me == n_pes - 1)
        delay(CU_STREAM_LEGACY);
    CU(cuMemsetD8, (CUdeviceptr)box, 0, sizeof *box);
    gshmem_barrier_all();
    gshmem_int_p(box, 7, next);
    gshmem_barrier_all();
    CHECK_EQ(int_at(box), 7);
    gshmem_free(box);
}

TEST(a_memset_before_attaching_is_done)
{
    static int got[4];
    CUdeviceptr source;
    choose_gpu(me);
    CU(cuMemAlloc, &source, sizeof got);
    delay(CU_STREAM_LEGACY);
    CU(cuMemsetD32, source, 5, 4);
    CHECK(gshmem_malloc(1));
    gshmem_putmem(got, (void *)source, sizeof got, next);
    gshmem_barrier_all();
    CHECK_EQ(got[3], 5);
}

TEST(a_memset_is_done_before_a_barrier)
{
    check_memset_then_put();
}

TEST(copies_are_done_before_a_collective)
{
    int *words = gshmem_calloc(4, sizeof *words), one = 1;
    CUdeviceptr own;
    CU(cuMemAlloc, &own, sizeof one);
    CU(cuMemsetD32, own, 3, 1);
    delay(CU_STREAM_LEGACY);
    CU(cuMemcpyDtoD, (CUdeviceptr)words, own, sizeof one);
    CHECK_EQ(gshmem_int_sum_reduce(GSHMEM_TEAM_WORLD, words + 1, words, 1), 0);
    CHECK_EQ(int_at(words + 1), 3 * n_pes);
    CU(cuMemcpyHtoD, (CUdeviceptr)words, &one, sizeof one);
    CHECK_EQ(gshmem_int_broadcast(GSHMEM_TEAM_WORLD, words + 1, words, 1, 0), 0);
    CHECK_EQ(int_at(words + 1), 1);
    gshmem_free(words);
}

TEST(memops_stay_synchronous_under_new_flags)
{
    CHECK(gshmem_malloc(1));
    CU(cuDevicePrimaryCtxSetFlags, current_gpu(), CU_CTX_SCHED_YIELD);
    check_memset_then_put();
    CHECK(context_flags() & CU_CTX_SCHED_YIELD);
}

TEST(the_flags_are_left_alone)
{
    CHECK(gshmem_malloc(1));
    CHECK(!(context_flags() & CU_CTX_SYNC_MEMOPS));
}

static void *allocate_and_free(void *unused)
{
    gshmem_team_t team;
    char *block = gshmem_realloc(gshmem_calloc(1, 100), 40 << 20);
    CHECK(block);
    gshmem_free(block);
    CHECK_EQ(gshmem_team_split_strided(GSHMEM_TEAM_WORLD, 0, 1, n_pes, NULL, 0, &team), 0);
    gshmem_team_destroy(team);
    return unused;
}

TEST(a_capture_survives_allocation)
{
    int *word = gshmem_calloc(1, sizeof *word);
    for (int way = 0; way < 4; way++) {
        bool by_another_thread = way & 1, is_non_blocking = way & 2;
        CASE("another thread %d, non-blocking stream %d", by_another_thread, is_non_blocking);
        CUstream stream;
        CUgraph graph;
        CUgraphExec executable;
        pthread_t thread;
        CU(cuStreamCreate, &stream, is_non_blocking);
        CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
        CU(cuMemsetD32Async, (CUdeviceptr)word, way + 1, 1, stream);
        if (by_another_thread) {
            CHECK_EQ(pthread_create(&thread, NULL, allocate_and_free, NULL), 0);
            CHECK_EQ(pthread_join(thread, NULL), 0);
        } else {
            allocate_and_free(NULL);
        }
        CU(cuStreamEndCapture, stream, &graph);
        CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
        CU(cuGraphLaunch, executable, stream);
        CU(cuStreamSynchronize, stream);
        CHECK_EQ(int_at(word), way + 1);
    }
}

/* Otherwise the late store would land in the block's next life. */
static void check_that_free_waits(void)
{
    int *block = gshmem_malloc(sizeof *block);
    CUstream stream = new_stream();
    delay(stream);
    CU(cuMemsetD32Async, (CUdeviceptr)block, 9, 1, stream);
    gshmem_free(block);
    CHECK_EQ(DRIVER(cuStreamQuery)(stream), CUDA_SUCCESS);
}

TEST(a_free_in_a_capture_waits_for_other_streams)
{
    CHECK(gshmem_malloc(1));
    CUstream capturing = new_stream();
    CUgraph graph;
    CU(cuStreamBeginCapture, capturing, CU_STREAM_CAPTURE_MODE_RELAXED);
    check_that_free_waits();
    CU(cuStreamEndCapture, capturing, &graph);
}

TEST(a_full_device_can_free)
{
    CHECK(gshmem_malloc(1));
    CUdeviceptr hoard;
    for (size_t bytes = 1 << 30; bytes > 0;)
        if (DRIVER(cuMemAlloc)(&hoard, bytes) != CUDA_SUCCESS)
            bytes /= 2;
    check_that_free_waits();
}

static void check_init_after_reset(void)
{
    CUdevice chosen = current_gpu();
    CU(cuDevicePrimaryCtxReset, chosen);
    gshmem_init();
    CHECK_EQ(current_gpu(), chosen);
    int *box = gshmem_calloc(1, sizeof *box);
    CHECK_EQ(gshmem_int_p_on_stream(box, 7, next, NULL), 0);
    CHECK_EQ(gshmem_barrier_all_on_stream(NULL), 0);
    CHECK_EQ(int_at(box), 7);
}

TEST(init_follows_a_reset)
{
    CHECK(gshmem_malloc(1));
    for (int round = 0; round < 2; round++) {
        gshmem_finalize();
        CHECK(!(context_flags() & CU_CTX_SYNC_MEMOPS));
        check_init_after_reset();
    }
}

TEST(the_first_init_follows_a_reset)
{
    choose_gpu(me + 2);
    check_init_after_reset();
    gshmem_finalize();
}

TEST(reset_before_finalize)
{
    CHECK(gshmem_malloc(1));
    CU(cuDevicePrimaryCtxReset, current_gpu());
    usleep(20000); /* in which the library's threads look at their pinned memory */
}

TEST(free_after_a_fault)
{
    void *block = gshmem_malloc(1);
    CUmodule module;
    CUfunction kernel;
    CU(cuModuleLoadData, &module,
       ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry fault()\n{\ntrap;\n}\n");
    CU(cuModuleGetFunction, &kernel, module, "fault");
    CU(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    gshmem_free(block);
}

static void *init_on_gpu_1(void *unused)
{
    choose_gpu(1);
    gshmem_init();
    gshmem_finalize();
    return unused;
}

TEST(init_for_a_second_gpu)
{
    pthread_t thread;
    choose_gpu(0);
    CHECK(gshmem_malloc(1));
    CHECK_EQ(pthread_create(&thread, NULL, init_on_gpu_1, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    check_memset_then_put();
}

static gshmem_unique_id_t id;

static void *join_as(void *rank)
{
    choose_gpu(rank != NULL);
    gshmem_init_with_id(&id, rank != NULL, 2);
    return NULL;
}

TEST(two_threads_join_as_two_ranks)
{
    pthread_t thread;
    shmem_finalize();
    CHECK_EQ(gshmem_get_unique_id(&id), 0);
    CHECK_EQ(pthread_create(&thread, NULL, join_as, &id), 0);
    join_as(NULL);
    CHECK(!"the job started");
}
