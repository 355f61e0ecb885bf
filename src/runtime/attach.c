#include "runtime/attach.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/wait.h"
#include "coll/gpu_teams.h"
#include "coll/small.h"
#include "coll/sync.h"
#include "coll/team.h"
#include "gpu/inbox.h"
#include "gpu/modules.h"
#include "gpu/stream_counters.h"
#include "heap/checks.h"
#include "heap/control.h"
#include "heap/gpu_segment.h"
#include "heap/node.h"
#include "rma/staging.h"
#include "rma/stream_pipe.h"
#include "runtime/lifecycle.h"
#include "runtime/memory.h"
#include "runtime/multicast.h"
#include "transport/progress.h"

static bool decided;
static size_t granularity;
static struct gshmemi_pinned *pinned;

static bool finds_gpu(const char *call)
{
    const char *why;
    if (gsh_settings.gpu == GSH_MODE_OFF)
        return false;
    if (gsh_gpu_count(call, &why) > 0)
        return true;
    if (gsh_settings.gpu == GSH_MODE_ON)
        gsh_error_fatal(call, "GSHMEM_GPU=on, but %s", why);
    gsh_error_debug("using host memory, since %s", why);
    return false;
}

bool gsh_attach_has_gpu(const char *call)
{
    gsh_error_require(gsh_check_initialized(call));
    return decided ? gsh_gpu != NULL : finds_gpu(call);
}

size_t gsh_attach_granularity(void)
{
    return granularity;
}

/* The heap starts with the resident part, then what the state points to, then the pipes. */
static size_t teams_offset(void)
{
    return gsh_round_up(sizeof(struct gshmemi_resident), 4 * GSH_KIB);
}

static size_t multicast_offset(void)
{
    return teams_offset() + gsh_gpu_teams_bytes();
}

static size_t counters_offset(void)
{
    return multicast_offset() + sizeof(struct gshmemi_multicast);
}

static size_t peer_table_offset(void)
{
    return counters_offset() + GSH_STREAM_COUNTERS * sizeof(uint32_t);
}

static size_t node_table_offset(void)
{
    return peer_table_offset() + (size_t)gsh_symmetric.n_pes * sizeof(uint64_t);
}

static size_t pipes_offset(void)
{
    return gsh_round_up(node_table_offset() + (size_t)gsh_symmetric.n_pes * sizeof(int),
                        4 * GSH_KIB);
}

static size_t own_bytes(void)
{
    return pipes_offset() + gsh_stream_pipes_bytes();
}

/* Returns the end of the GPU heap, or 0 in a job without GPUs. */
static size_t compare_gpus(const struct gsh_collective *world)
{
    enum { WITH, WITHOUT, END, GRANULARITY, QUESTIONS };
    uint64_t me = (uint64_t)gsh_symmetric.me;
    struct gsh_spread answers[QUESTIONS] = {
        [WITH] = gsh_spread_of(gsh_gpu ? me : UINT64_MAX),
        [WITHOUT] = gsh_spread_of(gsh_gpu ? UINT64_MAX : me),
        [END] = gsh_spread_of(gsh_gpu ? gsh_memory_limit(gsh_gpu->info.memory, own_bytes()) : 0),
        [GRANULARITY] = gsh_spread_of(gsh_gpu ? gsh_gpu->granularity : 0)};
    gsh_small_compare(world, answers, QUESTIONS);
    if (answers[WITH].least != UINT64_MAX && answers[WITHOUT].least != UINT64_MAX)
        gsh_error_fatal(world->call,
                        "PE %d has a GPU and PE %d has none; give each one, or set GSHMEM_GPU=off",
                        (int)answers[WITH].least, (int)answers[WITHOUT].least);
    granularity = answers[GRANULARITY].greatest;
    return answers[END].least;
}

static void write_tables(const struct gsh_segment *heap)
{
    uint64_t *peers = gsh_xcalloc((size_t)gsh_symmetric.n_pes, sizeof *peers);
    for (int pe = 0; pe < gsh_symmetric.n_pes; pe++) {
        peers[pe] = (uintptr_t)heap->views[pe];
        if (gsh_gpu_segment_reach(pe) == GSH_GPU_LOADS_AND_STORES)
            peers[pe] |= GSHMEMI_NO_ATOMICS;
    }
    gsh_gpu->zero(heap->base, peer_table_offset());
    gsh_gpu->copy(heap->base + peer_table_offset(), peers,
                  (size_t)gsh_symmetric.n_pes * sizeof *peers);
    gsh_gpu->copy(heap->base + node_table_offset(), gsh_node.pes,
                  (size_t)gsh_node.size * sizeof *gsh_node.pes);
    free(peers);
}

static void name_host_memory(struct gshmemi_state *state)
{
    const struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_HOST];
    const struct gsh_segment *globals = &gsh_symmetric.segments[GSH_SEGMENT_GLOBALS];
    const struct gsh_segment *last = globals;
    for (int range = 1; range < GSH_GLOBALS_MAX_RANGES && globals[range].backed > 0; range++)
        last = &globals[range];
    state->host_memory[0].start = (uintptr_t)heap->base;
    state->host_memory[0].bytes = heap->reserved;
    /* The ranges are parts of one executable, so nothing of the GPU's lies between them. */
    state->host_memory[1].start = gsh_min((uintptr_t)globals->base, (uintptr_t)last->base);
    state->host_memory[1].bytes =
        gsh_max((uintptr_t)globals->base + globals->backed, (uintptr_t)last->base + last->backed) -
        state->host_memory[1].start;
}

/* One line for the job, however many pairs there are. */
static void warn_of_staging(const char *call)
{
    static bool warned;
    const char *why = gsh_gpu_segment_why_staged();
    bool staged = !gsh_memory_all_succeed(call, &why);
    if (why && !warned)
        gsh_error_warn(call, "%s; gshmem-info shows every path", why);
    warned |= staged;
}

/* Where peers' kernels reach this GPU through the inbox, a wait has to look there soon. */
static uint32_t quick_spins(void)
{
    enum { WITH_UNMAPPED_PEERS = 16, AMONG_MAPPED_PEERS = 1024 };
    if (gsh_settings.kernel_spins > 0)
        return (uint32_t)gsh_settings.kernel_spins;
    for (int pe = 0; pe < gsh_symmetric.n_pes; pe++)
        if (gsh_gpu_segment_reach(pe) != GSH_GPU_ATOMICS)
            return WITH_UNMAPPED_PEERS;
    return AMONG_MAPPED_PEERS;
}

static void open_heap(const char *call, size_t end)
{
    const struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_GPU];
    gsh_gpu_segment_open(call, gsh_round_up(gsh_max(end, own_bytes()), granularity));
    gsh_memory_open(GSH_SEGMENT_GPU, own_bytes(), gsh_max(end, own_bytes()));
    if (!gsh_memory_grow(call, GSH_SEGMENT_GPU, own_bytes()))
        gsh_error_fatal(call, "cannot open the GPU heap on every PE; GSHMEM_P2P=0 avoids sharing "
                              "it, and GSHMEM_GPU=off uses host memory");
    warn_of_staging(call);
    write_tables(heap);
    gsh_multicast_open(call, (struct gshmemi_multicast *)(heap->base + multicast_offset()));
    gsh_stream_counters_open((uint32_t *)(heap->base + counters_offset()));
    gsh_stream_pipes_open(heap->base + pipes_offset());
    pinned = gsh_gpu->pin(sizeof *pinned + GSH_INBOX_PAYLOAD_BYTES);
    gsh_staging_open();
    gsh_progress_attach_gpu(pinned, gsh_device_call_names);
    struct gshmemi_state state = {
        .heap = heap->base,
        .heap_bytes = heap->reserved,
        .peer_heaps = (const uint64_t *)(heap->base + peer_table_offset()),
        .node_pes = (const int *)(heap->base + node_table_offset()),
        .pinned = pinned,
        .teams = (struct gshmemi_teams *)(heap->base + teams_offset()),
        .me = gsh_symmetric.me,
        .n_pes = gsh_symmetric.n_pes,
        .quick_spins = quick_spins(),
        .timeout = (uint32_t)(gsh_wait_timeout() >> 20) + 1,
    };
    name_host_memory(&state);
    gsh_gpu_teams_open(call, &state);
    gsh_modules_set_state(call, &state); /* first, as the service kernel needs it */
    gsh_teams_publish(call);
}

bool gsh_attach(const char *call)
{
    if (decided) {
        gsh_modules_retry(call);
        return gsh_gpu != NULL;
    }
    if (finds_gpu(call)) {
        gsh_gpu_attach(call, gsh_bootstrap_open(call)->local_rank);
        memcpy(gsh_pe_info_of(gsh_symmetric.me)->gpu_uuid, gsh_gpu->info.uuid,
               sizeof gsh_gpu->info.uuid);
        gsh_pe_info_of(gsh_symmetric.me)->gpu_has_multicast = gsh_gpu->info.multicast;
    }
    struct gsh_collective world = gsh_coll_team(call, GSHMEM_TEAM_WORLD);
    size_t end = compare_gpus(&world);
    if (gsh_gpu) {
        open_heap(call, end);
        gsh_runtime_watch_exit();
        gsh_group_barrier(&world);
        gsh_error_debug("attached GPU %d, %s", gsh_gpu->ordinal, gsh_gpu->info.name);
    }
    decided = true;
    return gsh_gpu != NULL;
}

void gsh_attach_close(const char *call)
{
    decided = false;
    if (!gsh_gpu)
        return;
    gsh_modules_set_state(call, NULL);
    gsh_gpu_teams_close();
    gsh_gpu->unpin(pinned);
    gsh_staging_close();
    gsh_multicast_shut();
    gsh_gpu_segment_close();
    gsh_gpu->detach();
}
