/* A list of collective calls on one buffer, and what it must leave there. */
#ifndef GSH_TESTS_GPU_PLANS_CUH
#define GSH_TESTS_GPU_PLANS_CUH

#include "support.cuh"

/* The PEs of a call: a team, or an active set if there is a pSync. */
struct Members {
    int start, log_stride, size;
    gshmem_team_t team;
    long *psync;

    __host__ __device__ int pe(int member) const { return start + (member << log_stride); }
    __host__ __device__ int rank_of(int pe) const
    {
        int member = (pe - start) >> log_stride;
        return pe >= start && member < size && this->pe(member) == pe ? member : -1;
    }
};

enum Kind {
    SYNC,
    BROADCAST,
    COLLECT,
    FCOLLECT,
    ALLTOALL,
    ALLTOALLS,
    SUM,
    MAX,
    XOR,
    INSCAN,
    EXSCAN,
    AVG,
    REDUCE_SCATTER,
    SCATTER,
    GATHER
};
constexpr Kind last_kind = GATHER;
constexpr int dest_stride = 3, source_stride = 2;

struct Step {
    Kind kind;
    size_t dest, source, count; /* in elements */
    int root;

    /* In a collect the members differ, and one has nothing. */
    __host__ __device__ size_t count_of(int member) const
    {
        return kind != COLLECT ? count : member == 1 ? 0 : count + member;
    }
};

/* CALL(routine, arguments...) decides who makes the call. Active sets alternate two pSyncs. */
#define TAKE_STEP(CALL, members, step, index, buffer)                                              \
    do {                                                                                           \
        int *dest = (buffer) + (step).dest, *source = (buffer) + (step).source;                    \
        size_t count = (step).count_of((members).rank_of(gshmem_my_pe()));                         \
        if ((members).psync)                                                                       \
            STEP_OF_ACTIVE_SET(CALL, step, (members).start, (members).log_stride, (members).size,  \
                               (members).psync + (index) % 2 * GSHMEM_SYNC_SIZE)                   \
        else                                                                                       \
            STEP_OF_TEAM(CALL, step, (members).team)                                               \
    } while (0)

/* clang-format off */
#define STEP_OF_TEAM(CALL, step, team)                                                             \
    switch ((step).kind) {                                                                         \
    case SYNC: CALL(gshmem_team_sync, team); break;                                                \
    case BROADCAST: CALL(gshmem_int_broadcast, team, dest, source, count, (step).root); break;     \
    case COLLECT: CALL(gshmem_int_collect, team, dest, source, count); break;                      \
    case FCOLLECT: CALL(gshmem_fcollectmem, team, dest, source, count * sizeof(int)); break;       \
    case ALLTOALL: CALL(gshmem_int_alltoall, team, dest, source, count); break;                    \
    case ALLTOALLS:                                                                                \
        CALL(gshmem_int_alltoalls, team, dest, source, dest_stride, source_stride, count); break;  \
    case SUM: CALL(gshmem_int_sum_reduce, team, dest, source, count); break;                       \
    case MAX: CALL(gshmem_int_max_reduce, team, dest, source, count); break;                       \
    case XOR: CALL(gshmem_int32_xor_reduce, team, dest, source, count); break;                     \
    case INSCAN: CALL(gshmem_int_sum_inscan, team, dest, source, count); break;                    \
    case EXSCAN: CALL(gshmem_int_sum_exscan, team, dest, source, count); break;                    \
    case AVG: CALL(gshmem_int_avg_reduce, team, dest, source, count); break;                       \
    case REDUCE_SCATTER: CALL(gshmem_int_sum_reduce_scatter, team, dest, source, count); break;    \
    case SCATTER: CALL(gshmem_int_scatter, team, dest, source, count, (step).root); break;         \
    case GATHER: CALL(gshmem_int_gather, team, dest, source, count, (step).root); break;           \
    }

#define STEP_OF_ACTIVE_SET(CALL, step, start, log_stride, size, psync)                             \
    switch ((step).kind) {                                                                         \
    case BROADCAST:                                                                                \
        CALL(gshmem_broadcast32, dest, source, count, (step).root, start, log_stride, size,        \
             psync); break;                                                                        \
    case COLLECT:                                                                                  \
        CALL(gshmem_collect32, dest, source, count, start, log_stride, size, psync); break;        \
    case FCOLLECT:                                                                                 \
        CALL(gshmem_fcollect32, dest, source, count, start, log_stride, size, psync); break;       \
    case ALLTOALL:                                                                                 \
        CALL(gshmem_alltoall32, dest, source, count, start, log_stride, size, psync); break;       \
    case ALLTOALLS:                                                                                \
        CALL(gshmem_alltoalls32, dest, source, dest_stride, source_stride, count, start,           \
             log_stride, size, psync); break;                                                      \
    case SUM:                                                                                      \
        CALL(gshmem_int_sum_to_all, dest, source, (int)count, start, log_stride, size, buffer,     \
             psync); break;                                                                        \
    default: CALL(gshmem_barrier, start, log_stride, size, psync);                                 \
    }
/* clang-format on */

/* Every step has regions of its own, at an alignment that changes from one to the next. */
class Plan
{
    static int initial(int pe, size_t index)
    {
        return (pattern(pe, index) - 64) * 1000 + (int)(index % 997);
    }

    int term(int member, size_t index) const { return initial(members.pe(member), index); }

    size_t reserve(size_t count)
    {
        size_t start = length + 1 + steps.size() % 3;
        length = start + count + 1;
        return start;
    }

    int reduced(const Step &step, int rank, size_t i) const
    {
        int terms = step.kind == INSCAN ? rank + 1 : step.kind == EXSCAN ? rank : members.size;
        int result = step.kind == MAX ? INT32_MIN : 0;
        for (int member = 0; member < terms; member++) {
            int value = term(member, step.source + i);
            result = step.kind == MAX   ? std::max(result, value)
                     : step.kind == XOR ? result ^ value
                                        : result + value;
        }
        return step.kind == AVG ? result / members.size : result;
    }

    void model(const Step &step, int rank, int *dest) const
    {
        if (step.kind == SYNC || (step.kind == BROADCAST && members.psync && rank == step.root) ||
            (step.kind == GATHER && rank != step.root))
            return;
        bool gathers = (step.kind >= COLLECT && step.kind <= ALLTOALLS) || step.kind == GATHER;
        for (int member = 0; member < (gathers ? members.size : 1); member++) {
            for (size_t i = 0; i < step.count_of(member); i++) {
                size_t mine = rank * step.count + i;
                *dest = step.kind == BROADCAST   ? term(step.root, step.source + i)
                        : step.kind == SCATTER   ? term(step.root, step.source + mine)
                        : step.kind == ALLTOALL  ? term(member, step.source + mine)
                        : step.kind == ALLTOALLS ? term(member, step.source + mine * source_stride)
                        : gathers                ? term(member, step.source + i)
                                  : reduced(step, rank, step.kind == REDUCE_SCATTER ? mine : i);
                dest += step.kind == ALLTOALLS ? dest_stride : 1;
            }
        }
    }

public:
    Members members;
    vector<Step> steps;
    size_t length = 0;

    explicit Plan(Members members) : members(members) {}

    /* Every kind of call that the members have, with each count. Strided ones stay short. */
    Plan(Members members, const vector<size_t> &counts) : members(members)
    {
        for (size_t count : counts)
            for (int kind = SYNC; kind <= (members.psync ? SUM : last_kind); kind++)
                add((Kind)kind, kind == ALLTOALLS ? count % 50 : count, false);
        for (Kind kind : {BROADCAST, SUM, members.psync ? SYNC : EXSCAN})
            add(kind, counts.back(), true);
    }

    void add(Kind kind, size_t count, bool in_place)
    {
        size_t room = (kind >= COLLECT && kind <= ALLTOALLS) || kind >= REDUCE_SCATTER
                          ? (count + n_pes) * n_pes
                          : count;
        room *= kind == ALLTOALLS ? dest_stride : 1;
        size_t dest = reserve(room);
        steps.push_back({kind, dest, in_place ? dest : reserve(room), count,
                         (int)(steps.size() % members.size)});
    }

    vector<int> before() const
    {
        vector<int> values(length);
        for (size_t i = 0; i < length; i++)
            values[i] = initial(me, i);
        return values;
    }

    vector<int> after() const
    {
        vector<int> values = before();
        int rank = members.rank_of(me);
        for (size_t i = 0; rank >= 0 && i < steps.size(); i++)
            model(steps[i], rank, &values[steps[i].dest]);
        return values;
    }
};

inline void enqueue_plan(const Plan &plan, int *buffer, cudaStream_t stream)
{
#define ON_STREAM(routine, ...) CHECK_EQ(routine##_on_stream(__VA_ARGS__, stream), 0)
    for (size_t i = 0; i < plan.steps.size(); i++)
        TAKE_STEP(ON_STREAM, plan.members, plan.steps[i], i, buffer);
}

/* Calls follow(plan, buffer) on the members, and checks the buffer and the pSync on all PEs. */
template <class Follow>
void check_plan(const Plan &plan, Memory memory, Follow follow)
{
    Arena arena;
    int *buffer = arena.copy_of(plan.before(), memory);
    if (plan.members.rank_of(me) >= 0)
        follow(plan, buffer);
    finish();
    CHECK_HOLDS(buffer, plan.after());
    if (plan.members.psync)
        CHECK_HOLDS(plan.members.psync, vector<long>(2 * GSHMEM_SYNC_SIZE, GSHMEM_SYNC_VALUE));
}

/* Counts the entries that one call posts. */
template <class Call>
unsigned fifo_entries_of(Call call)
{
    Arena arena;
    unsigned *count = arena.filled(1, 0u);
    run(1, 1, [=] __device__ {
        unsigned before = gshmemi::resident()->fifo_tickets[0];
        call();
        *count = gshmemi::load_relaxed(&gshmemi::resident()->fifo_tickets[0]) - before;
    });
    return download(count, 1)[0];
}

inline Members whole_world()
{
    return {0, 0, n_pes, GSHMEM_TEAM_WORLD, nullptr};
}

inline Members team_of(int start, int log_stride, int size)
{
    return {start, log_stride, size, split_world(start, 1 << log_stride, size), nullptr};
}

inline Members active_set_of(int start, int log_stride, int size, Arena &arena, Memory memory)
{
    return {start, log_stride, size, GSHMEM_TEAM_INVALID,
            arena.filled<long>(2 * GSHMEM_SYNC_SIZE, GSHMEM_SYNC_VALUE, memory)};
}

#endif
