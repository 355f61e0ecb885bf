#include "runtime/gpudirect.h"

#include "heap/control.h"
#include "heap/node.h"
#include "rma/order.h"
#include "runtime/agreement.h"
#include "team/agree.h"
#include "transport/keys.h"
#include "transport/progress.h"

#define NO_REGISTRATION                                                                            \
    "UCX cannot register the GPU heap; load nvidia-peermem or use a driver with dma-buf"

static struct gsh_segment *const heap = &gsh_symmetric.segments[GSH_SEGMENT_GPU];

static bool registers, kernels_use_it;
static const char *why_off;
/* UCX acts on the current CUDA context, and call_in_context passes no argument. */
static struct gsh_range in_context;

static const char *obstacle(void)
{
    const struct gsh_devices *devices = &gsh_network_devices;
    if (gsh_settings.gpudirect == GSH_MODE_OFF || gsh_settings.rma == GSH_MODE_OFF)
        return "a setting turns it off";
    if (!gsh_gpu || !gsh_gpu->info.rdma)
        return "the GPU or its driver lacks GPUDirect RDMA";
    if (gsh_settings.gpudirect == GSH_MODE_ON)
        return NULL;
    if (!devices->is_one_sided)
        return "the network has no RDMA";
    if (!devices->handle_gpu_memory)
        return "this UCX has no CUDA support";
    return devices->never_emulates
               ? NULL
               : "UCX before 1.21 may only pretend to have it; GSHMEM_GPUDIRECT=on takes its word";
}

static void turn_off(const char *call, const char *why)
{
    if (gsh_settings.gpudirect == GSH_MODE_ON)
        gsh_error_fatal(call, "GSHMEM_GPUDIRECT is on, but %s", why);
    gsh_error_debug("no GPUDirect, since %s", why);
    why_off = why;
    registers = false;
    gsh_network_gpu_end = 0;
}

size_t gsh_gpudirect_open(const char *call)
{
    registers = kernels_use_it = false;
    why_off = "the job is on one node";
    if (!gsh_network)
        return 0;
    why_off = obstacle();
    struct gsh_minmax able = gsh_minmax_of(why_off == NULL);
    gsh_world_minmax(call, &able, 1);
    registers = able.least;
    if (!registers && gsh_gpu && (why_off || gsh_settings.gpudirect != GSH_MODE_ON))
        turn_off(call, why_off ? why_off : "another PE lacks it");
    gsh_network_gpu_end = registers ? SIZE_MAX : 0;
    return registers ? sizeof(struct gshmemi_landing) : 0;
}

static void tell_kernels(void)
{
    struct gshmemi_resident *resident = (void *)heap->base;
    if (kernels_use_it)
        gsh_gpu->write_word(&resident->direct_end, gsh_min(gsh_network_gpu_end, heap->reserved));
}

static void *register_chunk(void)
{
    return gsh_keys_add_gpu_chunk(in_context) ? &in_context : NULL;
}

bool gsh_gpudirect_add_chunk(const char *call, struct gsh_range chunk, const char **why)
{
    if (!registers || chunk.start >= gsh_network_gpu_end)
        return true;
    in_context = chunk;
    *why = gsh_gpu->call_in_context(register_chunk) ? NULL : NO_REGISTRATION;
    if (gsh_agree_on_success(call, why))
        return true;
    /* Kernels may be at work above a hole, so the end cannot move down to one. */
    if (gsh_settings.gpudirect == GSH_MODE_ON || chunk.start < heap->backed) {
        gsh_gpudirect_drop_chunks(call, chunk);
        return false;
    }
    /* A GPU shows cards only so much of its memory, through its BAR. The rest is staged. */
    if (*why && chunk.start > 0)
        gsh_error_warn(call,
                       "UCX cannot register the GPU heap beyond %zu MiB, so data there crosses "
                       "the network slowly, through host memory; is the GPU's BAR1 full?",
                       chunk.start / GSH_MIB);
    gsh_network_gpu_end = chunk.start;
    tell_kernels();
    return true;
}

static void *deregister_chunks(void)
{
    gsh_keys_drop_gpu_chunks(in_context);
    return NULL;
}

void gsh_gpudirect_drop_chunks(const char *call, struct gsh_range within)
{
    if (!registers)
        return;
    /* A flush reads back from where the last put went, so all must have been made. */
    gsh_rma_complete_contexts(call);
    for (unsigned i = 0; i < gsh_workers_used; i++) {
        gsh_progress_lock(&gsh_workers[i]);
        for (struct gsh_endpoint *each = gsh_workers[i].endpoints; each; each = each->next)
            gsh_rkeys_drop_gpu_chunks(each, within);
        gsh_progress_unlock(&gsh_workers[i], GSH_URGENT);
    }
    gsh_sync_world(call);
    in_context = within;
    gsh_gpu->call_in_context(deregister_chunks);
}

/* Registering can succeed although no card has taken the memory. So each PE puts some bytes to a PE
 * on another node, and gets them back. All put the same, so two may use one partner. */
static bool passes_trial(const char *call, size_t room)
{
    static const char sent[64] = "From one GPU to another and back, with no CPU in between.";
    char back[sizeof sent], *own = heap->base + room;
    int partner = (gsh_symmetric.me + gsh_node.size) % gsh_symmetric.n_pes;
    while (gsh_control_of(partner, 0))
        partner = (partner + 1) % gsh_symmetric.n_pes;
    gsh_route route = gsh_route_to(partner, GSH_OWN_CONNECTION);
    struct gsh_place far = {GSH_SEGMENT_GPU, room + sizeof sent};

    gsh_gpu->zero(own, 3 * sizeof sent);
    gsh_gpu->copy(own, sent, sizeof sent);
    gsh_sync_world(call);
    gsh_network_begin_trial();
    gsh_remote_move_gpu_buffer(call, true, far, own, sizeof sent, route, GSH_BLOCKING);
    gsh_remote_complete(call, route);
    gsh_remote_move_gpu_buffer(call, false, far, own + 2 * sizeof sent, sizeof sent, route,
                               GSH_BLOCKING);
    gsh_remote_complete(call, route);
    gsh_gpu->copy(back, own + 2 * sizeof sent, sizeof sent);
    return gsh_network_end_trial() && memcmp(back, sent, sizeof sent) == 0;
}

void gsh_gpudirect_start(const char *call, size_t room, bool nodes_are_mapped)
{
    if (!registers)
        return;
    bool is_registered = gsh_network_gpu_end >= room + sizeof(struct gshmemi_landing);
    size_t buffers = room + offsetof(struct gshmemi_landing, buffers);
    struct gsh_minmax works = gsh_minmax_of(is_registered && passes_trial(call, buffers));
    gsh_world_minmax(call, &works, 1);
    if (!works.least) {
        gsh_gpudirect_drop_chunks(call, (struct gsh_range){0, SIZE_MAX});
        turn_off(call,
                 is_registered ? "a trial transfer between two GPUs failed" : NO_REGISTRATION);
        return;
    }
    /* Over TCP, UCX copies with CUDA calls, which a waiting kernel could block. */
    kernels_use_it = gsh_network_is_one_sided && nodes_are_mapped;
    gsh_gpu->zero(heap->base + room, offsetof(struct gshmemi_landing, buffers));
    gsh_gpu->write_word(&((struct gshmemi_resident *)heap->base)->landing, room);
    tell_kernels();
    gsh_error_debug("GPUDirect works, and serves the host%s", kernels_use_it ? " and kernels" : "");
}

const char *gsh_gpudirect_why_off(void)
{
    return why_off;
}
