/* Calls on single words, and queries. */
#include <unistd.h>

#include "atomics.cuh"
#include "driver_edges.cuh"
#include "waits.cuh"

TEST(kernels_know_their_teams)
{
    int pe = me, count = n_pes, shared_rank = shmem_team_my_pe(SHMEM_TEAM_SHARED);
    int shared_size = shmem_team_n_pes(SHMEM_TEAM_SHARED);
    gshmem_team_t evens = split_world(0, 2, (n_pes + 1) / 2);
    gshmem_team_t backward = split_world(n_pes - 1, -1, n_pes);
    run(2, 2, [=] __device__ {
        KERNEL_CHECK_EQ(gshmem_my_pe(), pe);
        KERNEL_CHECK_EQ(gshmem_n_pes(), count);
        KERNEL_CHECK(gshmem_pe_accessible(count - 1));
        KERNEL_CHECK(!gshmem_pe_accessible(count) && !gshmem_pe_accessible(-1));
        KERNEL_CHECK_EQ(gshmem_team_my_pe(evens), pe % 2 ? -1 : pe / 2);
        KERNEL_CHECK_EQ(gshmem_team_n_pes(evens), pe % 2 ? -1 : (count + 1) / 2);
        KERNEL_CHECK_EQ(gshmem_team_my_pe(backward), count - 1 - pe);
        KERNEL_CHECK_EQ(gshmem_team_my_pe(GSHMEM_TEAM_SHARED), shared_rank);
        KERNEL_CHECK_EQ(gshmem_team_n_pes(GSHMEM_TEAM_SHARED), shared_size);
        KERNEL_CHECK_EQ(gshmem_team_translate_pe(GSHMEM_TEAM_WORLD, pe, GSHMEM_TEAM_SHARED),
                        shared_rank);
        for (int member = 0; member <= count; member++) {
            int other = count - 1 - member;
            KERNEL_CHECK_EQ(gshmem_team_translate_pe(backward, member, GSHMEM_TEAM_WORLD), other);
            KERNEL_CHECK_EQ(gshmem_team_translate_pe(backward, member, evens),
                            pe % 2 || other % 2 ? -1 : other / 2);
        }
    });
    gshmem_team_destroy(evens);
    gshmem_team_destroy(backward);
}

TEST(a_context_numbers_pes_as_its_team_does)
{
    gshmem_team_t backward = split_world(n_pes - 1, -1, n_pes);
    gshmem_ctx_t ctx, world_ctx;
    CHECK_EQ(gshmem_team_create_ctx(backward, 0, &ctx), 0);
    CHECK_EQ(gshmem_ctx_create(GSHMEM_CTX_PRIVATE, &world_ctx), 0);
    Arena arena;
    long *words = arena.filled(7, -1L), *own = arena.filled(2, (long)me);
    uint64_t *signal = arena.filled<uint64_t>(1, 0);
    int member = n_pes - 1 - next;
    run(1, 1, [=] __device__ {
        gshmem_ctx_long_p(ctx, &words[1], *own, member);
        gshmem_ctx_long_atomic_add(ctx, &words[2], *own + 1, member);
        gshmem_ctx_fence(ctx);
        gshmem_ctx_long_put_signal(ctx, &words[3], own, 2, signal, 1, GSHMEM_SIGNAL_ADD, member);
        gshmem_ctx_long_put(world_ctx, &words[5], own, 1, next_pe());
        gshmem_ctx_pe_quiet(ctx, &member, 1);
        gshmem_ctx_quiet(world_ctx);
        KERNEL_CHECK_EQ(gshmem_ctx_long_g(ctx, own, member), next_pe());
        KERNEL_CHECK_EQ(gshmem_ctx_long_g(GSHMEM_CTX_DEFAULT, &words[5], next_pe()), *own);
    });
    CHECK_HOLDS(words, {-1, previous, previous, previous, previous, previous, -1});
    CHECK_HOLDS(signal, {1});
    gshmem_ctx_destroy(world_ctx);
    gshmem_ctx_destroy(ctx);
    gshmem_team_destroy(backward);
}

static bool is_off(const char *variable)
{
    const char *value = getenv(variable);
    return value && strcmp(value, "0") == 0;
}

TEST(a_kernel_stores_through_gshmem_ptr_where_the_peer_is_mapped)
{
    int own_device, devices, reaches = 1;
    CUDA(cudaGetDevice(&own_device));
    CUDA(cudaGetDeviceCount(&devices));
    const Placement peer_is = placement_of(next);
    if (peer_is.local_rank % devices != own_device)
        CUDA(cudaDeviceCanAccessPeer(&reaches, own_device, peer_is.local_rank % devices));
    bool is_linked = peer_is.is_here || getenv("GPUSIM_CLIQUE");
    bool mapped = next == me || (is_linked && reaches && !is_off("GSHMEM_P2P"));
    Arena arena;
    int *words = arena.filled(3, -1), *on_host = arena.filled(1, 0, HOST_HEAP);
    run(1, 1, [=] __device__ {
        KERNEL_CHECK(gshmem_ptr(words, gshmem_my_pe()) == words);
        KERNEL_CHECK(!gshmem_ptr(on_host, gshmem_my_pe()) && !gshmem_ptr(words, gshmem_n_pes()));
        int *peer = (int *)gshmem_ptr(words, next_pe());
        KERNEL_CHECK_EQ(peer != nullptr, mapped);
        KERNEL_CHECK(gshmem_team_ptr(GSHMEM_TEAM_WORLD, words, next_pe()) == peer);
        if (peer)
            peer[1] = gshmem_my_pe();
        else
            gshmem_int_p(&words[1], gshmem_my_pe(), next_pe());
    });
    CHECK_HOLDS(words, {-1, previous, -1});
}

/* No other kernel can start, and cudaFree holds up every CUDA call of the receiver's process. */
TEST(a_kernel_that_fills_the_gpu_is_reached_while_its_host_is_in_cudaFree)
{
    if (n_pes == 1)
        return;
    constexpr size_t bytes = 10000;
    Arena arena;
    byte *box = arena.filled(bytes + 1, untouched);
    uint64_t *signal = arena.filled<uint64_t>(1, 0),
             *freeing = arena.filled<uint64_t>(1, 0, GLOBALS);
    auto receive = [=] __device__ {
        gshmem_signal_wait_until_block(signal, GSHMEM_CMP_EQ, 3);
        for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes; i += 7 * blockDim.x)
            KERNEL_CHECK_EQ(box[i], pattern(1, i));
    };
    if (me == 0) {
        int device, multiprocessors, blocks;
        CUDA(cudaGetDevice(&device));
        CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
        CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, lambda_kernel<decltype(receive)>, 64, 0));
        void *scrap;
        CUDA(cudaMalloc(&scrap, 1));
        launch(multiprocessors * blocks, 64, receive);
        gshmem_signal_set(freeing, 1, 1);
        gshmem_quiet();
        CUDA(cudaFree(scrap));
    } else if (me == 1) {
        gshmem_signal_wait_until(freeing, GSHMEM_CMP_EQ, 1);
        usleep(50000); /* makes it likely that the receiver is inside; either order is right */
        gshmem_putmem_signal(box, pattern_of(me, bytes).data(), bytes, signal, 3, GSHMEM_SIGNAL_ADD,
                             0);
        gshmem_quiet();
    }
    finish();
    CHECK_HOLDS(box + bytes - 1, {me == 0 ? pattern(1, bytes - 1) : untouched, untouched});
}
