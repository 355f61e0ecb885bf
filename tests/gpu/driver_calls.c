/* With a GPU attached, a host-to-host call asks the driver nothing about a local buffer that is
 * symmetric or on the stack, and asks once about any other. */
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#define HARNESS_INIT() gshmem_init()
#include "driver.h"

enum { WORDS = 8 };

static long remote[2 * WORDS], flags[2] = {1, 1};
static uint64_t arrived;
static const long constants[WORDS] = {1, 2, 3, 4, 5, 6, 7, 8};

#define CHECK_CALLS(statement)                                                                     \
    do {                                                                                           \
        CASE("%s, %s", where, #statement);                                                         \
        unsigned long before = DRIVER(cuGpusimCalls)();                                            \
        statement;                                                                                 \
        shmem_quiet();                                                                             \
        CHECK_EQ(DRIVER(cuGpusimCalls)() - before, expected);                                      \
    } while (0)

static void check_source(const char *where, const long *local, unsigned long expected)
{
    CHECK_CALLS(shmem_long_put(remote, local, WORDS, next));
    CHECK_CALLS(shmem_long_put_nbi(remote, local, WORDS, next));
    CHECK_CALLS(shmem_long_iput(remote, local, 2, 1, WORDS, next));
    CHECK_CALLS(shmem_long_iput(remote + WORDS, local, -1, 1, WORDS, next));
    CHECK_CALLS(shmem_long_put_signal(remote, local, WORDS, &arrived, 1, SHMEM_SIGNAL_ADD, next));
    CHECK_EQ(shmem_long_g(&remote[WORDS - 1], next), local[WORDS - 1]);
}

static void check_buffer(const char *where, long *local, unsigned long expected)
{
    memcpy(local, constants, sizeof constants);
    check_source(where, local, expected);
    memset(local, 0, sizeof constants);
    CHECK_CALLS(shmem_long_get(local, remote, WORDS, next));
    CHECK_EQ(local[WORDS - 1], WORDS);
    CHECK_CALLS(shmem_long_get_nbi(local, remote, WORDS, next));
    CHECK_CALLS(shmem_long_iget(local, remote, 2, 1, WORDS / 2, next));
    CHECK_CALLS(shmem_long_get(local, constants, WORDS, next));
    CHECK_CALLS(shmem_long_iget(local, constants, 1, 2, WORDS / 2, next));
    CHECK_EQ(local[3], 7);
    CHECK_CALLS(shmem_long_atomic_fetch_add_nbi(local, &remote[1], 1, next));
    CHECK_EQ(local[0], 2);
    memset(local, 0, sizeof constants);
    CHECK_CALLS(shmem_long_wait_until_all(flags, 2, (int *)local, SHMEM_CMP_EQ, 1));
    CHECK_CALLS(CHECK(shmem_long_test_any(flags, 2, (int *)local, SHMEM_CMP_EQ, 1) < 2));
    CHECK_CALLS(shmem_long_wait_until_all_vector(flags, 2, NULL, SHMEM_CMP_GT, local));
    CHECK_CALLS(shmem_long_wait_until_some(flags, 2, (size_t *)local, NULL, SHMEM_CMP_EQ, 1));
}

TEST(symmetric_memory_needs_no_call)
{
    static long global[WORDS];
    long *block = shmem_malloc(sizeof global);
    check_buffer("a global", global, 0);
    check_buffer("the host heap", block, 0);
    check_source("a constant", constants, 0);
    shmem_free(block);
}

static void *check_stack(void *others)
{
    long own[WORDS];
    check_buffer("the stack", own, 0);
    if (others)
        check_buffer("another thread's stack", others, 1);
    return NULL;
}

TEST(no_thread_needs_a_call_for_its_stack)
{
    long own[WORDS];
    pthread_t thread;
    check_stack(NULL);
    CHECK_EQ(pthread_create(&thread, NULL, check_stack, own), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

TEST(other_host_memory_needs_one_call)
{
    void *pageable = malloc(sizeof constants), *pinned;
    CU(cuMemAllocHost, &pinned, sizeof constants);
    check_buffer("malloc", pageable, 1);
    check_buffer("pinned memory", pinned, 1);
    CU(cuMemFreeHost, pinned);
    free(pageable);
}

/* The CPU would fault on the buffer, if the library took it for host memory. */
static void check_device_buffer(CUdeviceptr buffer)
{
    CU(cuMemcpyHtoD, buffer, constants, sizeof constants);
    CU(cuStreamSynchronize, NULL);
    shmem_long_p(&remote[2], 0, next);
    shmem_quiet();
    shmem_long_put(remote, (long *)buffer, WORDS, next);
    shmem_quiet();
    CHECK_EQ(shmem_long_g(&remote[2], next), 3);
}

TEST(an_address_may_pass_from_the_host_to_the_device)
{
    size_t bytes = 2 << 20;
    CUdevice device;
    CUdeviceptr address;
    CUmemGenericAllocationHandle chunk;
    CU(cuCtxGetDevice, &device);
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CU(cuMemAddressReserve, &address, bytes, 0, 0, 0);
    int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    CHECK(mmap((void *)address, bytes, PROT_READ | PROT_WRITE, fixed, -1, 0) != MAP_FAILED);
    check_buffer("mmap", (long *)address, 1);

    CHECK(mmap((void *)address, bytes, PROT_NONE, fixed, -1, 0) != MAP_FAILED);
    CU(cuMemCreate, &chunk, bytes, &kind, 0);
    CU(cuMemMap, address, bytes, 0, chunk, 0);
    CU(cuMemSetAccess, address, bytes, &access, 1);
    check_device_buffer(address);
}

static void on_fiber(void)
{
    long own[WORDS];
    CUdeviceptr buffer;
    check_buffer("a fiber's stack", own, 1);
    CU(cuMemAlloc, &buffer, sizeof own);
    check_device_buffer(buffer);
}

/* Device memory may lie between a fiber's stack and its thread's. */
TEST(a_fiber_is_not_taken_for_its_thread)
{
    enum { STACK_BYTES = 1 << 20 };
    ucontext_t thread, fiber;
    CHECK_EQ(getcontext(&fiber), 0);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    fiber.uc_link = &thread;
    makecontext(&fiber, on_fiber, 0);
    CHECK_EQ(swapcontext(&thread, &fiber), 0);
    free(fiber.uc_stack.ss_sp);
}
