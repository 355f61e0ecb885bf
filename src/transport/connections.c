#include "transport/connections.h"

#include <stdatomic.h>
#include <string.h>

#include "driver/gpu.h"
#include "transport/ucx/network.h"

static unsigned users[GSH_CONNECTIONS];
static atomic_uint ever_used;

void gsh_connections_open(void)
{
    memset(users, 0, sizeof users);
    ever_used = GSH_DEFAULT_CONNECTION + 1;
}

unsigned gsh_connections_take(bool with_own_worker)
{
    /* Without either, no waiting thread polls a worker, and hardly anything needs one. */
    with_own_worker = with_own_worker && (gsh_network || gsh_gpu);
    unsigned best = with_own_worker ? 1 : GSH_WORKERS,
             end = with_own_worker ? GSH_WORKERS : GSH_CONNECTIONS;
    for (unsigned connection = best; connection < end && users[best] > 0; connection++)
        if (users[connection] < users[best])
            best = connection;
    users[best]++;
    if (best >= ever_used)
        ever_used = best + 1;
    return best;
}

void gsh_connections_give_back(unsigned connection)
{
    users[connection]--;
}

unsigned gsh_connections_ever_used(void)
{
    return ever_used;
}
