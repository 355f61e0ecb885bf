/* Collectives from kernels, and from the host on GPU memory. */
#include "plans.cuh"
#include "random_programs.cuh"

static __device__ void take_steps(Callers callers, Members members, const Step *steps, size_t count,
                                  int *buffer)
{
#define IN_KERNEL(routine, ...) TOGETHER(callers, routine, __VA_ARGS__)
    for (const Step *step = steps, *end = steps + count; step < end; step++)
        TAKE_STEP(IN_KERNEL, members, *step, step - steps, buffer);
}

/* Block b, or warp b of a single block, follows the b-th plan. */
struct Script {
    Members members;
    const Step *steps;
    size_t count;
    int *buffer;
};

static __global__ void run_scripts(Callers callers, Script first, Script second)
{
    bool is_first = blockIdx.x == 0 && callers.include_me();
    Script script = is_first ? first : second;
    if (script.buffer && script.members.rank_of(gshmem_my_pe()) >= 0)
        take_steps(callers, script.members, script.steps, script.count, script.buffer);
}

static void check_in_kernel(Callers callers, const Plan &plan, Memory memory)
{
    CASE("%s, %s, %d members", callers.name, memory_names[memory], plan.members.size);
    Arena arena;
    const Step *steps = arena.copy_of(plan.steps, DEVICE);
    check_plan(plan, memory, [&](const Plan &, int *buffer) {
        run_scripts<<<1, callers.block>>>(callers, {plan.members, steps, plan.steps.size(), buffer},
                                          {});
        CUDA(cudaGetLastError());
    });
}

TEST(teams_run_every_collective_in_kernels)
{
    check_in_kernel(all_callers[0], Plan(whole_world(), {0, 37}), GPU_HEAP);
    check_in_kernel(all_callers[2], Plan(whole_world(), {1, 130}), GPU_HEAP);
    check_in_kernel(all_callers[3], Plan(whole_world(), {0, 1101}), GPU_HEAP);
}

TEST(kernels_run_collectives_on_host_memory)
{
    check_in_kernel(all_callers[1], Plan(whole_world(), {1030}), HOST_HEAP);
    check_in_kernel(all_callers[0], Plan(whole_world(), {5}), GLOBALS);
}

TEST(active_sets_run_every_collective_in_kernels)
{
    Arena arena;
    Members all = active_set_of(0, 0, n_pes, arena, GPU_HEAP);
    Members evens = active_set_of(0, 1, (n_pes + 1) / 2, arena, GLOBALS);
    Members last = active_set_of(n_pes / 3, 0, n_pes - n_pes / 3, arena, GPU_HEAP);
    check_in_kernel(all_callers[3], Plan(all, {0, 70}), GPU_HEAP);
    check_in_kernel(all_callers[2], Plan(evens, {33}), GPU_HEAP);
    check_in_kernel(all_callers[0], Plan(last, {3}), HOST_HEAP);
}

TEST(warps_and_blocks_run_different_teams_at_once)
{
    Members evens = team_of(0, 1, (n_pes + 1) / 2), all = team_of(0, 0, n_pes);
    for (Callers callers : {all_callers[2], all_callers[3]}) {
        CASE("%s", callers.name);
        Plan plans[] = {Plan(evens, {40}), Plan(all, {9})};
        Arena arena;
        Script scripts[2];
        for (int i = 0; i < 2; i++)
            scripts[i] = {plans[i].members, arena.copy_of(plans[i].steps, DEVICE),
                          plans[i].steps.size(), arena.copy_of(plans[i].before())};
        run_scripts<<<callers.scope == Callers::BLOCK ? 2 : 1, callers.block>>>(callers, scripts[0],
                                                                                scripts[1]);
        finish();
        for (int i = 0; i < 2; i++)
            CHECK_HOLDS(scripts[i].buffer, plans[i].after());
    }
    gshmem_team_destroy(evens.team);
    gshmem_team_destroy(all.team);
}

TEST(the_host_runs_every_collective_on_gpu_memory)
{
    auto follow = [](const Plan &plan, int *buffer) {
#define ON_HOST(routine, ...) routine(__VA_ARGS__)
        for (size_t i = 0; i < plan.steps.size(); i++)
            TAKE_STEP(ON_HOST, plan.members, plan.steps[i], i, buffer);
    };
    Arena arena;
    check_plan(Plan(whole_world(), {0, 3, 5000}), GPU_HEAP, follow);
    CASE("pSync on the GPU");
    check_plan(Plan(active_set_of(0, 0, n_pes, arena, GPU_HEAP), {2}), GPU_HEAP, follow);
    CASE("pSync in globals");
    check_plan(Plan(active_set_of(0, 1, (n_pes + 1) / 2, arena, GLOBALS), {300}), GPU_HEAP, follow);
}

TEST(a_short_alltoalls_has_filled_gpu_memory_when_it_returns)
{
    Arena arena;
    int *source = arena.filled(n_pes, me), *dest = arena.filled(2 * n_pes, -1);
    CHECK_EQ(shmem_int_alltoalls(SHMEM_TEAM_WORLD, dest, source, 2, 1, 1), 0);
    vector<int> actual = download(dest, 2 * n_pes);
    for (int i = 0; i < 2 * n_pes; i++)
        CHECK_EQ(actual[i], i % 2 ? -1 : i / 2);
}

TEST(source_and_dest_may_be_in_different_memories)
{
    constexpr size_t count = 41;
    Arena arena;
    double *on_gpu = arena.filled(count + 1, me + 1.0);
    double *on_host = arena.filled(count + 1, -1.0, HOST_HEAP);
    double total = n_pes * (n_pes + 1) / 2.0;
    gshmem_double_sum_reduce(GSHMEM_TEAM_WORLD, on_host, on_gpu, count);
    CHECK_HOLDS(on_host + count - 1, {total, -1});
    run(1, 32, [=] __device__ {
        gshmem_double_sum_reduce_warp(GSHMEM_TEAM_WORLD, on_gpu, on_host, count);
        gshmem_double_broadcast_warp(GSHMEM_TEAM_WORLD, on_host, on_gpu, count, 0);
    });
    CHECK_HOLDS(on_gpu + count - 1, {total * n_pes, me + 1.0});
    CHECK_HOLDS(on_host + count - 1, {total * n_pes, -1});
}

/* Bytes pack 16 to a vector, and float sums depend on their order. */
TEST(other_types_and_operations_reduce_alike_everywhere)
{
    constexpr size_t count = 67;
    auto real_term = [](int pe, size_t i) { return 1.0f / pattern(pe, i); };
    vector<float> reals(count);
    vector<byte> expected(4 * count + 1, untouched);
    for (size_t i = 0; i < count; i++) {
        reals[i] = real_term(me, i);
        byte *results = &expected[i];
        results[0] = results[2 * count] = 0xff, results[count] = 0, results[3 * count] = 1;
        for (int pe = 0; pe < n_pes; pe++) {
            results[0] &= pattern(pe, i);
            results[count] |= pattern(pe, i);
            results[2 * count] = std::min(results[2 * count], pattern(pe, i));
            results[3 * count] *= pattern(pe, i);
        }
    }
    Arena arena;
    byte *source = arena.copy_of(pattern_of(me, count));
    byte *dest = arena.filled(expected.size(), untouched);
    float *sums = arena.copy_of(reals);
    run(1, 40, [=] __device__ {
        gshmem_uchar_and_reduce_block(GSHMEM_TEAM_WORLD, dest, source, count);
        gshmem_uchar_or_reduce_block(GSHMEM_TEAM_WORLD, dest + count, source, count);
        gshmem_uchar_min_reduce_block(GSHMEM_TEAM_WORLD, dest + 2 * count, source, count);
        gshmem_uchar_prod_reduce_block(GSHMEM_TEAM_WORLD, dest + 3 * count, source, count);
        gshmem_float_sum_reduce_block(GSHMEM_TEAM_WORLD, sums, sums, count);
    });
    CHECK_HOLDS(dest, expected);
    gshmem_float_get(reals.data(), sums, count, next);
    CHECK_HOLDS(sums, reals);
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        for (int pe = 0; pe < n_pes; pe++)
            sum += real_term(pe, i);
        CHECK(fabs(reals[i] - sum) < 1e-6 * sum);
    }
}

/* The same buffers serve every round, so a PE that ran ahead would spoil a result. */
TEST(dependent_collectives_follow_each_other_at_once)
{
    constexpr int rounds = 12;
    for (Callers callers : {all_callers[0], all_callers[2], all_callers[3]}) {
        CASE("%s", callers.name);
        Arena arena;
        long *words = arena.filled(6, 0L);
        long *psync = arena.filled<long>(GSHMEM_BARRIER_SYNC_SIZE, GSHMEM_SYNC_VALUE);
        run(1, callers.block, [=] __device__ {
            long pe = gshmem_my_pe(), count = gshmem_n_pes();
            bool leads = callers.rank() == callers.size() - 1;
            for (long round = 1; callers.include_me() && round <= rounds; round++) {
                const long pair[2] = {round, round * (pe + 1)};
                if (leads)
                    gshmem_long_put(&words[0], pair, 2, next_pe());
                if (round % 2)
                    TOGETHER(callers, gshmem_barrier_all);
                else
                    TOGETHER(callers, gshmem_barrier, 0, 0, count, psync);
                KERNEL_CHECK_EQ(words[1], round * (previous_pe() + 1));
                TOGETHER(callers, gshmem_long_sum_reduce, GSHMEM_TEAM_WORLD, &words[2], words, 2);
                KERNEL_CHECK_EQ(words[3], round * count * (count + 1) / 2);
                TOGETHER(callers, gshmem_sync_all);
                TOGETHER(callers, gshmem_sync, 0, 0, count, psync);
            }
        });
        CHECK_HOLDS(words + 4, {0, 0});
        CHECK_HOLDS(psync, vector<long>(GSHMEM_BARRIER_SYNC_SIZE, GSHMEM_SYNC_VALUE));
    }
}

/* More PEs than one round of the sync reaches need a job of their own. */
TEST(barriers_complete_the_puts_of_all_pes)
{
    Arena arena;
    int *words = arena.filled(n_pes + 1, 0);
    long *psync = arena.filled<long>(GSHMEM_BARRIER_SYNC_SIZE, GSHMEM_SYNC_VALUE);
    run(1, n_pes, [=] __device__ {
        for (int round = 1; round <= 4; round++) {
            gshmem_int_atomic_inc(&words[gshmem_my_pe()], threadIdx.x);
            round % 2 ? gshmem_barrier_all_block() : gshmem_barrier_block(0, 0, blockDim.x, psync);
            KERNEL_CHECK(gshmem_int_test(&words[threadIdx.x], GSHMEM_CMP_GE, round));
        }
    });
    CHECK_HOLDS(words + n_pes - 1, {4, 0});
    CHECK_HOLDS(psync, vector<long>(GSHMEM_BARRIER_SYNC_SIZE, GSHMEM_SYNC_VALUE));
}

TEST(a_new_team_in_an_old_slot_starts_afresh)
{
    Arena arena;
    int *sum = arena.filled(1, 0), *one = arena.filled(1, 1);
    for (int round = 0; round < 4; round++) {
        int size = round % 2 ? n_pes : (n_pes + 1) / 2;
        gshmem_team_t team = round == 3 ? GSHMEM_TEAM_SHARED : split_world(0, 1, size);
        if (team != GSHMEM_TEAM_INVALID)
            launch(1, 1, [=] __device__ { gshmem_int_sum_reduce(team, sum, one, 1); });
        finish();
        if (team != GSHMEM_TEAM_INVALID)
            CHECK_HOLDS(sum, {gshmem_team_n_pes(team)});
        if (round < 3)
            gshmem_team_destroy(team);
    }
}

/* Caller 0 is a stream; the others are all_callers. Members need not choose alike. */
static void check_from(size_t caller, const Plan &plan, Memory memory)
{
    Arena arena;
    const Step *steps = arena.copy_of(plan.steps, DEVICE);
    check_plan(plan, memory, [&](const Plan &, int *buffer) {
        if (caller == 0)
            return enqueue_plan(plan, buffer, nullptr);
        Callers callers = all_callers[caller - 1];
        run_scripts<<<1, callers.block>>>(callers, {plan.members, steps, plan.steps.size(), buffer},
                                          {});
    });
}

TEST(every_kind_of_call_from_streams_and_kernels_at_once)
{
    check_from(me % 3 == 0 ? 0 : 2 + me % 3, Plan(whole_world(), {0, 4, 67}), GPU_HEAP);
}

/* The sizes take each algorithm for several nodes, and on the stream several blocks. */
TEST(broadcasts_and_reductions_span_nodes)
{
    Arena arena;
    for (Members members :
         {whole_world(), active_set_of(n_pes / 5, 0, n_pes - n_pes / 5, arena, GPU_HEAP)}) {
        Plan plan(members);
        for (size_t count : {5, 2100, 16500}) {
            plan.add(BROADCAST, count, false);
            plan.add(SUM, count, count == 2100);
            plan.add(BROADCAST, count, true);
            if (members.psync && count > 5)
                break;
        }
        check_from(me % 2 ? 4 : 0, plan, GPU_HEAP);
    }
}

/* Across nodes, a PE has at most three partners for each factor of four. */
TEST(no_pe_talks_to_all_others)
{
    unsigned partners = 0;
    for (int distance = 1; distance < n_pes; distance *= 4)
        partners += std::min(3, (n_pes - 1) / distance);
    Arena arena;
    int *words = arena.filled(2, 1);
    CHECK(fifo_entries_of([] __device__ { gshmem_barrier_all(); }) <= partners);
    /* Two passes of flags, and one get and one put for each partner. */
    CHECK(fifo_entries_of([=] __device__ {
              gshmem_int_broadcast(GSHMEM_TEAM_WORLD, words, words, 1, 0);
          }) <= 3 * partners);
    CHECK(fifo_entries_of([=] __device__ {
              gshmem_int_sum_reduce(GSHMEM_TEAM_WORLD, words, words, 1);
          }) <= 4 * partners);
    CHECK_HOLDS(words, {n_pes, 1});
}

TEST(random_transfers_match_a_serial_model)
{
    for_each_seed(check_random_transfers);
}

TEST(random_collectives_match_a_serial_model)
{
    for_each_seed([](Dice dice) {
        int log_stride = (int)dice.below(4) / 3, start = dice.below(2) ? 0 : (int)dice.below(n_pes);
        int room = ((n_pes - 1 - start) >> log_stride) + 1,
            size = dice.below(3) ? room : 1 + (int)dice.below(room);
        Arena arena;
        Members members = dice.below(3) ? team_of(start, log_stride, size)
                                        : active_set_of(start, log_stride, size, arena,
                                                        symmetric_memories[dice.below(3)]);
        Plan plan = draw_plan(dice, members);
        size_t caller = dice.own(5);
        check_from(caller, plan, dice.below(4) ? GPU_HEAP : HOST_HEAP);
        gshmem_team_destroy(members.team);
    });
}
