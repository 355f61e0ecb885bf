/* A team's collectives pair up in the order of enqueueing, on any streams and in any graphs. In
 * each test, a different stream is late on neighbouring PEs. */
#define HARNESS_INIT() gshmem_init()
#include "driver.h"

enum { CALLS = 4, SHORT = 1, LONG = 12000 };

static gshmem_team_t team;
static int *sources, *dests, count;
static CUstream streams[2];

static void fill(int round)
{
    for (int call = 0; call < CALLS; call++)
        CU(cuMemsetD32, (CUdeviceptr)(sources + (size_t)call * count), 100 * call + round, count);
    CU(cuMemsetD32, (CUdeviceptr)dests, 0, (size_t)CALLS * count);
    gshmem_barrier_all();
}

/* A new team has seen no stream yet. */
static void begin(int elements)
{
    CASE("%d elements", elements);
    count = elements;
    CHECK_EQ(gshmem_team_split_strided(GSHMEM_TEAM_WORLD, 0, 1, n_pes, NULL, 0, &team), 0);
    sources = gshmem_malloc(sizeof(int) * 2 * CALLS * count);
    dests = sources + (size_t)CALLS * count;
    streams[0] = new_stream(), streams[1] = new_stream();
    fill(1);
}

static void sum(int call, CUstream stream)
{
    size_t at = (size_t)call * count;
    CHECK_EQ(gshmem_int_sum_reduce_on_stream(team, dests + at, sources + at, count, stream), 0);
}

static void check_sums(int calls, int round)
{
    CHECK_EQ(DRIVER(cuCtxSynchronize)(), CUDA_SUCCESS);
    for (int call = 0; call < calls; call++) {
        CHECK_EQ(int_at(dests + (size_t)call * count), n_pes * (100 * call + round));
        CHECK_EQ(int_at(dests + (size_t)(call + 1) * count - 1), n_pes * (100 * call + round));
    }
}

static void end(int calls, int round)
{
    check_sums(calls, round);
    gshmem_team_destroy(team);
    gshmem_free(sources);
}

static void begin_capture(CUstream stream)
{
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    return executable;
}

static void join(CUstream first, CUstream then)
{
    CUevent event;
    CU(cuEventCreate, &event, 0);
    CU(cuEventRecord, event, first);
    CU(cuStreamWaitEvent, then, event, 0);
}

TEST(two_streams_take_turns)
{
    for (int elements = SHORT; elements <= LONG; elements += LONG - SHORT) {
        begin(elements);
        delay(streams[me % 2]);
        for (int call = 0; call < CALLS; call++)
            sum(call, streams[call % 2]);
        end(CALLS, 1);
    }
}

TEST(the_first_stream_may_be_gone)
{
    begin(SHORT);
    delay(streams[me % 2]);
    sum(0, streams[0]);
    sum(1, streams[0]);
    CU(cuStreamDestroy, streams[0]);
    sum(2, streams[1]);
    end(3, 1);
}

/* The second collective must wait for the first alone, and not for what follows that. */
TEST(later_work_on_the_first_stream_may_wait_for_the_second)
{
    begin(SHORT);
    CUdeviceptr flag = (CUdeviceptr)(dests + 3);
    sum(0, streams[0]);
    CU(cuStreamWaitValue32, streams[0], flag, 1, CU_STREAM_WAIT_VALUE_EQ);
    sum(1, streams[1]);
    CU(cuStreamWriteValue32, streams[1], flag, 1, 0);
    end(2, 1);
}

static void *sum_on_own_stream(void *context)
{
    CU(cuCtxSetCurrent, context);
    if (me % 2)
        delay(CU_STREAM_PER_THREAD);
    sum(0, CU_STREAM_PER_THREAD);
    return NULL;
}

TEST(per_thread_streams_share_a_handle)
{
    pthread_t thread;
    CUcontext context;
    begin(SHORT);
    CU(cuCtxGetCurrent, &context);
    CHECK_EQ(pthread_create(&thread, NULL, sum_on_own_stream, context), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    sum(1, CU_STREAM_PER_THREAD);
    end(2, 1);
}

TEST(an_active_set_is_ordered_too)
{
    begin(SHORT);
    long *psync = gshmem_calloc(GSHMEM_SYNC_SIZE, sizeof *psync);
    delay(streams[me % 2]);
    for (int call = 0; call < CALLS; call++) {
        CUstream stream = streams[call % 2];
        CHECK_EQ(gshmem_int_p_on_stream(dests + call, n_pes * (100 * call + 1), next, stream), 0);
        CHECK_EQ(gshmem_barrier_on_stream(0, 0, n_pes, psync, stream), 0);
        CU(cuMemcpyDtoDAsync, (CUdeviceptr)(sources + call), (CUdeviceptr)(dests + call),
           sizeof(int), stream);
    }
    dests = sources;
    end(CALLS, 1);
    gshmem_free(psync);
}

/* The captures overlap, begin while a launch is under way, and are launched in another order. */
TEST(graphs_take_their_turn_when_launched)
{
    begin(SHORT);
    CUstream capturing[2] = {new_stream(), new_stream()};
    delay(streams[me % 2]);
    sum(0, streams[0]);
    for (int i = 0; i < 2; i++)
        begin_capture(capturing[i]);
    for (int i = 0; i < 2; i++)
        sum(2 - i, capturing[i]);
    CUgraphExec last = end_capture(capturing[0]), first = end_capture(capturing[1]);
    for (int round = 1;; round++) {
        CU(cuGraphLaunch, first, streams[1]);
        CU(cuGraphLaunch, last, streams[0]);
        sum(3, streams[1]);
        if (round == 2)
            break;
        check_sums(CALLS, round);
        fill(round + 1);
        delay(streams[(me + 1) % 2]);
        sum(0, streams[0]);
    }
    end(CALLS, 2);
}

TEST(the_branches_of_a_graph_take_turns)
{
    begin(SHORT);
    CUstream other = new_stream();
    uint32_t *gate = new_gate();
    begin_capture(streams[0]);
    join(streams[0], streams[1]);
    CU(cuStreamWaitValue32, streams[me % 2], (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ);
    sum(0, streams[0]);
    begin_capture(other); /* in between, and never launched */
    sum(3, other);
    end_capture(other);
    sum(1, streams[1]);
    join(streams[1], streams[0]);
    CU(cuGraphLaunch, end_capture(streams[0]), streams[0]);
    open_soon(gate);
    end(2, 1);
}

TEST(one_stream_costs_nothing)
{
    enum { TO_CHECK_THE_STREAM = 4, TO_LAUNCH = 5 };
    for (int round = 0; round < 2; round++) {
        begin(SHORT);
        for (int call = 0; call < CALLS; call++) {
            unsigned long before = DRIVER(cuGpusimCalls)();
            sum(call, streams[0]);
            CHECK_EQ(DRIVER(cuGpusimCalls)() - before, TO_CHECK_THE_STREAM + TO_LAUNCH);
        }
        sum(0, streams[1]); /* which the next team of this index must not inherit */
        end(CALLS, 1);
    }
}

TEST(a_graph_can_do_without_event_nodes)
{
    CUgraph graph;
    size_t nodes;
    begin(SHORT);
    begin_capture(streams[0]);
    sum(0, streams[0]);
    sum(1, streams[0]);
    CU(cuStreamEndCapture, streams[0], &graph);
    CU(cuGraphGetNodes, graph, NULL, &nodes);
    CHECK_EQ(nodes, 2);
    end(0, 1);
}
