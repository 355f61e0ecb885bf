#include "runtime/attach.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/settings.h"
#include "base/wait.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/watchdog.h"
#include "coll/any/stream.h"
#include "coll/gpu/teams.h"
#include "gpu/inbox.h"
#include "gpu/launch.h"
#include "gpu/modules.h"
#include "heap/checks.h"
#include "heap/control.h"
#include "heap/gpu_segment.h"
#include "heap/node.h"
#include "rma/proxy.h"
#include "rma/staging.h"
#include "rma/stream_pipe.h"
#include "runtime/agreement.h"
#include "runtime/fabric.h"
#include "runtime/gpudirect.h"
#include "runtime/heaps.h"
#include "runtime/multicast.h"
#include "runtime/shutdown.h"
#include "team/agree.h"
#include "team/team.h"

static bool decided; /* whether the PEs have compared their GPUs since init */
static struct gshmemi_pinned *_Atomic pinned;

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

bool gsh_attach_is_decided(void)
{
    return decided;
}

bool gsh_attach_has_gpu(const char *call)
{
    gsh_error_require(gsh_check_initialized(call));
    return decided ? gsh_gpu != NULL : finds_gpu(call);
}

/* The offsets of the library's own data, which follows gshmemi_resident at the heap's start. */
static struct {
    size_t teams, multicast, counters, peer_table, pipes, stage, landing, end;
} own;

static void lay_out(size_t n_pes, size_t landing_bytes)
{
    own.teams = gsh_round_up(sizeof(struct gshmemi_resident), 4 * GSH_KIB);
    own.multicast = own.teams + gsh_gpu_teams_bytes();
    own.counters = own.multicast + sizeof(struct gshmemi_multicast);
    own.peer_table = own.counters + GSH_STREAM_COUNTERS * sizeof(uint32_t);
    own.pipes = gsh_round_up(own.peer_table + n_pes * sizeof(uint64_t), 4 * GSH_KIB);
    own.stage = own.pipes + gsh_stream_pipes_bytes();
    own.landing = own.stage + gsh_gpu_stage_bytes();
    own.end = own.landing + landing_bytes;
}

/* Finds an end for the GPU heap, and a size of chunk, that suit every PE's GPU. */
static size_t compare_gpus(const char *call, size_t *granularity)
{
    enum { WITH, WITHOUT, END, GRANULARITY, QUESTIONS };
    uint64_t me = (uint64_t)gsh_symmetric.me;
    struct gsh_minmax answers[QUESTIONS] = {
        [WITH] = gsh_minmax_of(gsh_gpu ? me : UINT64_MAX),
        [WITHOUT] = gsh_minmax_of(gsh_gpu ? UINT64_MAX : me),
        [END] = gsh_minmax_of(gsh_gpu ? gsh_heap_limit(gsh_gpu->info.memory, own.end) : 0),
        [GRANULARITY] = gsh_minmax_of(gsh_gpu ? gsh_gpu->granularity : 0)};
    gsh_world_minmax(call, answers, QUESTIONS);
    if (answers[WITH].least != UINT64_MAX && answers[WITHOUT].least != UINT64_MAX)
        gsh_error_fatal(call,
                        "PE %d has a GPU and PE %d has none; give each one, or set GSHMEM_GPU=off",
                        (int)answers[WITH].least, (int)answers[WITHOUT].least);
    *granularity = answers[GRANULARITY].greatest;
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
    gsh_gpu->zero(heap->base, own.peer_table);
    gsh_gpu->copy(heap->base + own.peer_table, peers, (size_t)gsh_symmetric.n_pes * sizeof *peers);
    free(peers);
}

/* Lets a kernel recognise symmetric host memory, which it must leave to the proxy. */
static void describe_host_memory(struct gshmemi_state *state)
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
    bool staged = !gsh_agree_on_success(call, &why);
    if (why && !warned)
        gsh_error_warn(call, "%s; gshmem-info shows every path", why);
    warned |= staged;
}

/* Where peers' kernels reach this GPU through the inbox, a waiting kernel must soon serve it. */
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

static void open_heap(const char *call, size_t end, size_t granularity)
{
    const struct gsh_segment *heap = &gsh_symmetric.segments[GSH_SEGMENT_GPU];
    bool *on_fabric = gsh_fabric_find_peers(call);
    gsh_gpu_segment_open(call, gsh_round_up(end, granularity), on_fabric);
    free(on_fabric);
    gsh_heap_open(GSH_SEGMENT_GPU, own.end, end, granularity);
    if (!gsh_heap_grow(call, (struct gsh_place){GSH_SEGMENT_GPU, 0}, own.end))
        gsh_error_fatal(call, "cannot open the GPU heap on every PE; GSHMEM_P2P=0 avoids sharing "
                              "it, and GSHMEM_GPU=off uses host memory");
    warn_of_staging(call);
    write_tables(heap);
    gsh_multicast_open(call, (struct gshmemi_multicast *)(heap->base + own.multicast));
    gsh_stream_counters_open((uint32_t *)(heap->base + own.counters));
    gsh_stream_pipes_open(heap->base + own.pipes);
    gsh_gpu_stage_open(heap->base + own.stage);
    pinned = gsh_gpu->pin(sizeof *pinned + GSH_INBOX_PAYLOAD_BYTES);
    gsh_staging_open();
    gsh_proxy_open(pinned, gsh_device_call_names);
    struct gshmemi_state state = {
        .heap = heap->base,
        .heap_bytes = heap->reserved,
        .peer_heaps = (const uint64_t *)(heap->base + own.peer_table),
        .pinned = pinned,
        .teams = (struct gshmemi_teams *)(heap->base + own.teams),
        .me = gsh_symmetric.me,
        .n_pes = gsh_symmetric.n_pes,
        .quick_spins = quick_spins(),
        .timeout = (uint32_t)(gsh_wait_job_timeout() >> 20) + 1,
    };
    describe_host_memory(&state);
    gsh_gpu_teams_open(call, &state);
    gsh_gpudirect_start(call, own.landing, state.nodes_are_mapped);
    gsh_modules_set_state(call, &state); /* first, as the service kernel needs it */
    gsh_gpu_teams_publish(call);
}

void gsh_attach_device(const char *call)
{
    struct gsh_watch watch;
    gsh_watchdog_start(&watch, call, "the CUDA driver to start");
    if (!gsh_gpu && finds_gpu(call))
        gsh_gpu_attach(call, gsh_bootstrap_open(call)->local_rank);
    gsh_watchdog_stop(&watch);
}

/* A launch without a GPU fails in silence, so such a program would just print a wrong answer. */
static void warn_of_idle_kernels(const char *call)
{
    const char *why;
    if (gsh_symmetric.me == 0 && gsh_settings.gpu != GSH_MODE_OFF && gsh_modules_exist() &&
        gsh_gpu_count(call, &why) == 0)
        gsh_error_warn(call,
                       "this program's kernels cannot run, as %s; start it with gshmem-sim to "
                       "simulate a GPU, or set GSHMEM_GPU=off if it needs none",
                       why);
}

bool gsh_attach(const char *call)
{
    if (decided) {
        gsh_modules_retry(call);
        if (gsh_gpu)
            gsh_gpu->keep_memops_synchronous();
        return gsh_gpu != NULL;
    }
    gsh_attach_device(call);
    if (!gsh_gpu)
        warn_of_idle_kernels(call);
    size_t landing_bytes = gsh_gpudirect_open(call);
    if (gsh_gpu) {
        lay_out((size_t)gsh_symmetric.n_pes, landing_bytes);
        memcpy(gsh_pe_info_of(gsh_symmetric.me)->gpu_uuid, gsh_gpu->info.uuid,
               sizeof gsh_gpu->info.uuid);
        gsh_pe_info_of(gsh_symmetric.me)->gpu_has_multicast = gsh_gpu->info.multicast;
    }
    size_t granularity, end = compare_gpus(call, &granularity);
    if (gsh_gpu) {
        open_heap(call, gsh_max(end, own.end), granularity);
        gsh_shutdown_precede_cuda();
        gsh_group_barrier(call, gsh_world());
        gsh_error_debug("attached GPU %d, %s", gsh_gpu->ordinal, gsh_gpu->info.name);
    }
    decided = true;
    return gsh_gpu != NULL;
}

void gsh_attach_end_kernels(void)
{
    struct gshmemi_pinned *memory = pinned;
    if (memory)
        __atomic_store_n(&memory->job_has_failed.value, 1, __ATOMIC_RELAXED);
}

void gsh_attach_close(const char *call)
{
    decided = false;
    if (!gsh_gpu)
        return;
    gsh_modules_set_state(call, NULL);
    gsh_gpu_teams_close();
    gsh_gpu_stage_close();
    gsh_proxy_close();
    gsh_gpu->unpin(atomic_exchange(&pinned, NULL));
    gsh_staging_close();
    gsh_multicast_stop();
    gsh_gpu_segment_close();
    gsh_gpu->detach();
}
