#include "rma/atomic.h"

#include "base/error.h"
#include "base/stats.h"
#include "heap/checks.h"
#include "transport/network.h"

void gsh_rma_update(const char *call, struct gsh_place place, struct gsh_word_op action,
                    void *result, gsh_route route, enum gsh_urgency urgency)
{
    /* A load has to follow this PE's updates too, so under NIC atomics it is one of them. */
    if (action.op == GSHMEMI_OP_LOAD && gsh_network_does_atomics(place))
        action = (struct gsh_word_op){GSHMEMI_OP_ADD, action.width, 0, 0};
    char *view =
        gsh_network_does_atomics(place) ? NULL : gsh_place_cpu_view(place, gsh_route_pe(route));
    if (!view) {
        gsh_remote_word(call, place, action, result, route, urgency);
        return;
    }
    gsh_stats_count(GSH_PATH_MAPPED, action.width);
    uint64_t old = gsh_word_apply(view, action);
    if (result)
        memcpy(result, &old, action.width);
}

int gsh_check_words(const char *call, const char *name, const void *address, size_t count,
                    size_t width, struct gsh_place *place)
{
    int status = gsh_check_symmetric(call, name, address, gsh_product(count, width), place);
    if (status != 0 || gsh_word_aligned((uintptr_t)address, width))
        return status;
    return gsh_error(GSHMEM_ERR_INVALID, call, "%s %p is not aligned to %zu bytes", name, address,
                     width);
}

struct gsh_place gsh_rma_require_words(const char *call, const char *name, const void *address,
                                       size_t count, size_t width)
{
    struct gsh_place place;
    gsh_error_require(gsh_check_words(call, name, address, count, width, &place));
    return place;
}

int gsh_check_signal_op(const char *call, int sig_op)
{
    if (GSH_LIKELY(sig_op == GSHMEM_SIGNAL_SET || sig_op == GSHMEM_SIGNAL_ADD))
        return 0;
    return gsh_error(GSHMEM_ERR_INVALID, call,
                     "sig_op %d is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD", sig_op);
}

static void checked_update(const char *call, const void *address, struct gsh_word_op action,
                           void *result, gsh_route route, enum gsh_urgency urgency)
{
    bool loads = action.op == GSHMEMI_OP_LOAD;
    struct gsh_place place;
    gsh_error_require(gsh_check_pe(call, gsh_route_pe(route)));
    if (loads && result && !gsh_segments_find(address, action.width, &place) &&
        gsh_segments_constant(address, action.width)) {
        memcpy(result, address, action.width);
        return;
    }
    place = gsh_rma_require_words(call, loads ? "source" : "dest", address, 1, action.width);
    gsh_rma_update(call, place, action, result, route, urgency);
}

uint64_t gsh_rma_atomic_slow(const char *call, const void *address, uint64_t operand,
                             uint64_t compare, gsh_route route, unsigned op_and_width)
{
    struct gsh_word_op action = {op_and_width & 0xff, op_and_width >> GSH_ATOMIC_WIDTH_SHIFT & 0xff,
                                 operand, compare};
    uint64_t old = 0;
    checked_update(call, address, action, op_and_width & GSH_ATOMIC_FETCHES ? &old : NULL, route,
                   GSH_BLOCKING);
    return old;
}

void gsh_rma_atomic_nbi_slow(const char *call, void *fetch, const void *address,
                             struct gsh_word_op action, gsh_route route)
{
    gsh_error_require(gsh_check_initialized(call));
    gsh_error_require(gsh_check_buffer(call, "fetch", fetch, action.width));
    if (!gsh_is_gpu_memory(fetch)) {
        checked_update(call, address, action, fetch, route, GSH_NONBLOCKING);
        return;
    }
    uint64_t old;
    checked_update(call, address, action, &old, route, GSH_BLOCKING);
    gsh_gpu->copy(fetch, &old, action.width);
}

static void put_signal_slow(const char *call, void *dest, const void *source, size_t bytes,
                            uint64_t *sig_addr, struct gsh_word_op action, gsh_route route,
                            enum gsh_urgency urgency)
{
    gsh_error_require(gsh_check_pe(call, gsh_route_pe(route)));
    struct gsh_place data, flag = gsh_rma_require_words(call, "sig_addr", sig_addr, 1, 8);
    if (bytes > 0) {
        gsh_error_require(gsh_check_symmetric(call, "dest", dest, bytes, &data));
        gsh_error_require(gsh_check_buffer(call, "source", source, bytes));
        int pe = gsh_route_pe(route);
        if (!gsh_place_view(data, pe) && !gsh_place_cpu_view(flag, pe) &&
            !gsh_is_gpu_memory(source)) {
            gsh_remote_put_signal(call, data, source, bytes, flag, action, route, urgency);
            return;
        }
        gsh_rma_write(call, data, source, bytes, route,
                      urgency == GSH_NONBLOCKING ? urgency : GSH_MORE_FOLLOWS);
        /* A message queues behind the data; a store would not. */
        if (gsh_place_cpu_view(flag, gsh_route_pe(route)))
            gsh_remote_complete(call, route);
    }
    gsh_rma_update(call, flag, action, NULL, route, GSH_URGENT);
}

void gsh_rma_put_signal(const char *call, void *dest, const void *source, size_t bytes,
                        uint64_t *sig_addr, uint64_t signal, int sig_op, gsh_route route,
                        enum gsh_urgency urgency)
{
    gsh_error_require(gsh_check_signal_op(call, sig_op));
    struct gsh_word_op action = gsh_signal_action(signal, sig_op);
    char *data, *flag;
    if (gsh_is_surely_host(source) && gsh_word_aligned((uintptr_t)sig_addr, 8) &&
        gsh_segments_reach(dest, bytes, gsh_route_pe(route), &data) &&
        gsh_segments_reach(sig_addr, 8, gsh_route_pe(route), &flag)) {
        gsh_copy_to_symmetric(data, source, bytes);
        /* Release: pairs with the acquire that ends a wait, so the data is there before it. */
        gsh_word_apply(flag, action);
    } else {
        put_signal_slow(call, dest, source, bytes, sig_addr, action, route, urgency);
    }
}
