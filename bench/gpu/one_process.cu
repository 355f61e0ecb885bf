/* Times the collectives of kernels on one GPU, without time slicing: each PE is a block of one
 * grid, with a heap of its own. The library's host side takes no part, so this sets up what it
 * would. */
#define GSHMEM_P2P_ONLY
#define GSHMEMI_PES_IN_GRID 8
#include <gshmem.h>

#include "timing.cuh"

enum { MOST_PES = GSHMEMI_PES_IN_GRID, MOST_FLOATS = 1 << 16, LL_BYTES = 16 << 10 };
enum row { BARRIER, BROADCAST, REDUCE, FCOLLECT, ALLTOALL };

struct heap {
    gshmemi_resident resident;
    gshmemi_teams teams;
    char workspace[MOST_PES][sizeof(gshmemi_cell) + 4 * LL_BYTES];
    uint64_t peers[MOST_PES];
    int node_pes[MOST_PES];
    alignas(256) float source[MOST_PES * MOST_FLOATS], dest[MOST_PES * MOST_FLOATS];
};

static heap *heaps;

static void start_job(int pes, size_t floats)
{
    static gshmemi_pinned *pinned;
    if (!pinned)
        CUDA(cudaMallocHost(&pinned, sizeof *pinned));
    gshmemi_state states[MOST_PES] = {};
    uint64_t peers[MOST_PES];
    int node_pes[MOST_PES];
    for (int pe = 0; pe < MOST_PES; pe++)
        peers[pe] = (uintptr_t)&heaps[pe], node_pes[pe] = pe;
    for (int pe = 0; pe < pes; pe++) {
        heap *own = &heaps[pe];
        gshmemi_team world = {};
        world.handle = (uintptr_t)GSHMEM_TEAM_WORLD;
        world.stride = 1, world.size = pes, world.me = pe;
        world.run = pes, world.workspace = {own->workspace[0], 2 * LL_BYTES};
        for (int pattern : {GSHMEMI_BROADCAST, GSHMEMI_REDUCE, GSHMEMI_FCOLLECT, GSHMEMI_ALLTOALL})
            world.choices[pattern] = {LL_BYTES / GSHMEMI_CHOICE_UNIT, GSHMEMI_LL, GSHMEMI_DIRECT};
        world.choices[GSHMEMI_BROADCAST].large = GSHMEMI_TWO_SHOT;
        world.choices[GSHMEMI_REDUCE].large = GSHMEMI_TWO_SHOT;
        CUDA(cudaMemset(&own->resident, 0, offsetof(heap, peers)));
        CUDA(cudaMemcpy(&own->teams.all[world.handle], &world, sizeof world, cudaMemcpyDefault));
        CUDA(cudaMemcpy(own->peers, peers, sizeof peers, cudaMemcpyDefault));
        CUDA(cudaMemcpy(own->node_pes, node_pes, sizeof node_pes, cudaMemcpyDefault));
        fill(own->source, pes * floats, [=](size_t i) { return pattern(pe, i); });
        gshmemi_state &state = states[pe];
        state.heap = (char *)own, state.heap_bytes = sizeof *own;
        state.peer_heaps = own->peers, state.node_pes = own->node_pes, state.pinned = pinned;
        state.quick_spins = INT32_MAX; /* nothing is ever in the inbox */
        state.teams = &own->teams, state.me = pe, state.n_pes = pes;
        state.node_run = state.world_run = pes, state.nodes_are_mapped = 1;
    }
    CUDA(cudaMemcpyToSymbol(gshmemi::grid_states, states, sizeof states));
}

template <row Row>
static __global__ void repeat(heap *all, size_t count, int repeats)
{
    float *dest = all[blockIdx.y].dest;
    const float *source = all[blockIdx.y].source;
    for (int i = 0; i < repeats; i++) {
        if (Row == BARRIER)
            gshmem_barrier_all_block();
        if (Row == BROADCAST)
            gshmem_float_broadcast_block(GSHMEM_TEAM_WORLD, dest, source, count, 0);
        if (Row == REDUCE)
            gshmem_float_sum_reduce_block(GSHMEM_TEAM_WORLD, dest, source, count);
        if (Row == FCOLLECT)
            gshmem_float_fcollect_block(GSHMEM_TEAM_WORLD, dest, source, count);
        if (Row == ALLTOALL)
            gshmem_float_alltoall_block(GSHMEM_TEAM_WORLD, dest, source, count);
    }
}

template <row Row>
static void run(const char *name, int pes, size_t count)
{
    int repeats = is_simulated() ? 2 : 200;
    const size_t results = Row >= FCOLLECT ? pes * count : count;
    for (int pe = 0; pe < pes && results > 0; pe++)
        fill(heaps[pe].dest, results, [](size_t) { return 0.0f; });
    void *arguments[] = {&heaps, &count, &repeats};
    const double time = microseconds_each(nullptr, repeats, [&] {
        CUDA(cudaLaunchCooperativeKernel((void *)repeat<Row>, dim3(1, pes),
                                         is_simulated() ? 32 : 256, arguments, 0, nullptr));
    });
    for (int pe = 0; pe < pes && results > 0; pe++)
        check(name, heaps[pe].dest, results, [=](size_t i) {
            size_t first = Row == ALLTOALL ? pe * count : 0;
            return Row == REDUCE ? sum_of_patterns(pes, i)
                                 : pattern((int)(i / count), first + i % count);
        });
    print_row(name, pes, count * sizeof(float), time);
}

int main()
{
    const size_t most = is_simulated() ? 64 : MOST_FLOATS;
    CUDA(cudaMalloc(&heaps, MOST_PES * sizeof *heaps));
    print_heading();
    for (int pes = 2; pes <= (is_simulated() ? 4 : MOST_PES); pes *= 2) {
        start_job(pes, most);
        run<BARRIER>("barrier_all_block", pes, 0);
        for (size_t count = 2; count <= most; count *= 32) {
            run<BROADCAST>("broadcast_block", pes, count);
            run<REDUCE>("sum_reduce_block", pes, count);
            run<FCOLLECT>("fcollect_block", pes, count);
            run<ALLTOALL>("alltoall_block", pes, count);
        }
    }
    CUDA(cudaFree(heaps));
    return 0;
}
