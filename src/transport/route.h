/* Where an operation goes: a PE of the job, and the connection that carries its context's messages.
 * A plain PE number is a route on the default context. */
#ifndef GSH_TRANSPORT_ROUTE_H
#define GSH_TRANSPORT_ROUTE_H

#include <stdatomic.h>

#include "base/compiler.h"

/* Connection 0 is the default context's. The next ones have a worker each, and the rest share its.
 */
enum { GSH_DEFAULT_CONNECTION = 0, GSH_WORKERS = 65, GSH_CONNECTIONS = 1024 };

/* Set by the first message and by attaching a GPU. */
extern GSH_HIDDEN atomic_bool gsh_slow_path_used;

typedef int64_t gsh_route;

GSH_INLINE gsh_route gsh_route_to(int pe, unsigned connection)
{
    return (gsh_route)connection << 32 | (uint32_t)pe;
}

GSH_INLINE int gsh_route_pe(gsh_route route)
{
    return (int)route;
}

/* Only for a route whose PE has been checked. */
GSH_INLINE unsigned gsh_route_connection(gsh_route route)
{
    return (unsigned)(route >> 32);
}

#endif
