#include "gpu/stream_order.h"

#include <string.h>

#include <gshmem/common.h>

#include "base/error.h"
#include "base/settings.h"

/* Step 2. */
static const char *start_events(struct gsh_stream_order *order, const uint32_t *finished)
{
    struct CUevent_st *event;
    const char *failure = gsh_gpu->streams->create_event(&event);
    if (failure)
        return failure;
    failure = order->launches
                  ? gsh_gpu->streams->record_at(event, finished, (uint32_t)order->launches)
                  : NULL;
    if (failure)
        gsh_gpu->streams->destroy_event(event);
    else
        order->latest = event;
    return failure;
}

/* Moves the capture's entry to the front. A new capture takes the place of the oldest. */
static const char *enter_capture(struct gsh_stream_order *order, struct CUstream_st *stream,
                                 unsigned long long id)
{
    size_t index = 0;
    while (index < GSH_OPEN_CAPTURES - 1 && order->captures[index].id != id)
        index++;
    struct gsh_capture_order capture = order->captures[index];
    memmove(&order->captures[1], &order->captures[0], index * sizeof capture);
    order->captures[0] = capture;
    if (capture.latest && capture.id == id)
        return gsh_gpu->streams->wait(stream, capture.latest, false);
    const char *failure =
        capture.latest ? NULL : gsh_gpu->streams->create_event(&order->captures[0].latest);
    return failure || !gsh_settings.graph_order
               ? failure
               : gsh_gpu->streams->wait(stream, order->latest, true);
}

int gsh_stream_order_enter(struct gsh_stream_order *order, const uint32_t *finished,
                           struct gsh_stream_call call, struct gsh_stream_id stream)
{
    if (finished && !order->latest && !stream.is_capture &&
        (order->launches == 0 || order->stream == stream.id))
        return 0;
    const char *failure = order->latest ? NULL : start_events(order, finished);
    if (!failure)
        failure = stream.is_capture ? enter_capture(order, call.stream, stream.id)
                                    : gsh_gpu->streams->wait(call.stream, order->latest, false);
    return failure ? gsh_error(GSHMEM_ERR_GPU, call.name,
                               "cannot order it after the team's last collective: %s", failure)
                   : 0;
}

void gsh_stream_order_leave(struct gsh_stream_order *order, struct gsh_stream_call call,
                            struct gsh_stream_id stream)
{
    order->launches++;
    if (!order->latest) {
        order->stream = stream.id;
        return;
    }
    const char *failure = NULL;
    if (!stream.is_capture || gsh_settings.graph_order)
        failure = gsh_gpu->streams->record(order->latest, call.stream, stream.is_capture);
    if (!failure && stream.is_capture) {
        order->captures[0].id = stream.id;
        failure = gsh_gpu->streams->record(order->captures[0].latest, call.stream, false);
    }
    if (failure)
        gsh_error_fatal(call.name, "%s, with the call half enqueued", failure);
}

void gsh_stream_order_reset(struct gsh_stream_order *order)
{
    if (order->latest)
        gsh_gpu->streams->destroy_event(order->latest);
    for (int i = 0; i < GSH_OPEN_CAPTURES; i++)
        if (order->captures[i].latest)
            gsh_gpu->streams->destroy_event(order->captures[i].latest);
    if (order->latest || order->launches) /* most have never been touched */
        *order = (struct gsh_stream_order){0};
}
