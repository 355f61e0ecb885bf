/* Where an operation goes, and how soon. Each context has a connection, whose operations complete
 * apart from those of others. A route is a connection and a PE, in one register; a plain PE number
 * is a route on the default context. */
#ifndef GSH_TRANSPORT_ROUTE_H
#define GSH_TRANSPORT_ROUTE_H

#include <stdatomic.h>

#include "base/compiler.h"

/* Connection 0 is the default context's. The next 64 have a private worker each. No quiet covers
 * the last one, on which the library completes its own messages at once. */
enum { GSH_DEFAULT_CONNECTION = 0, GSH_WORKERS = 65, GSH_OWN_CONNECTION = 1023, GSH_CONNECTIONS };

enum gsh_urgency {
    GSH_BLOCKING,    /* on return, a result is there and a source is free */
    GSH_NONBLOCKING, /* both hold after a quiet */
    GSH_URGENT,      /* as blocking, and it never waits to share a packet */
    /* It leaves with this thread's next operation. A source is free on return. */
    GSH_MORE_FOLLOWS,
    GSH_OVERLAPPED /* likewise, but RMA may use the source until gsh_remote_release */
};

/* Points to a word that is 0 until the program sends a message or a kernel posts a request. Kernels
 * cannot write the library's variables, so with a GPU it is at first their flag in pinned memory.
 */
extern GSH_HIDDEN const uint32_t *_Atomic gsh_slow_path_used;
extern GSH_HIDDEN const uint32_t gsh_unused, gsh_used;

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
