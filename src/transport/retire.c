#include "transport/retire.h"

#include "base/wait.h"
#include "heap/control.h"
#include "transport/keys.h"
#include "transport/origin.h"
#include "transport/progress.h"
#include "transport/remote.h"

static void say_goodbye(const char *call, struct gsh_worker *worker, unsigned connection)
{
    struct gsh_message goodbye = {.op = GSH_OP_GOODBYE, .wants_reply = true, .operand = connection};
    gsh_progress_lock(GSH_MAIN_WORKER);
    for (const struct gsh_endpoint *each = worker->endpoints; each; each = each->next)
        if (!gsh_control_of(each->pe, 0))
            gsh_origin_request(gsh_route_to(each->pe, GSH_OWN_CONNECTION), goodbye, NULL, 0, NULL);
    gsh_progress_unlock(GSH_MAIN_WORKER, GSH_URGENT);
    /* Closing an endpoint may need an answer from its other end. */
    for (struct gsh_wait wait = {0}; gsh_origin_busy_routes(GSH_OWN_CONNECTION) > 0;)
        if (!gsh_worker_poll(worker) && gsh_wait_pause(&wait))
            gsh_wait_report(call, "the PEs that this context has reached to answer");
}

void gsh_retire_connection(const char *call, unsigned connection)
{
    struct gsh_worker *worker = gsh_worker_of(connection);
    struct gsh_iface *iface = &worker->ifaces[GSH_IFACE_NETWORK];
    if (worker == GSH_MAIN_WORKER || gsh_network_devices.rdma == 0 || !gsh_remote_may_be_busy())
        return;
    gsh_progress_lock(worker);
    if (iface->transport && !worker->has_retired) {
        iface->is_closing = worker->has_retired = true;
        say_goodbye(call, worker, connection);
        gsh_origin_forget_network(connection);
        for (struct gsh_endpoint *each = worker->endpoints; each; each = each->next) {
            gsh_rkeys_drop_all(each);
            if (each->iface == iface)
                gsh_network->disconnect(each);
        }
        for (struct gsh_wait wait = {0}; iface->unfinished > 0;)
            if (!gsh_worker_poll(worker) && gsh_wait_pause(&wait))
                gsh_wait_report(call, "UCX to close the context's connections");
        gsh_worker_close_network(worker);
    }
    gsh_progress_unlock(worker, GSH_URGENT);
}
