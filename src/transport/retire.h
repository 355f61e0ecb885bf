/* On RDMA a worker pins megabytes of buffers, so a private one gives them back when its last
 * context is destroyed:
 *   1. Through the main worker, it says goodbye to each PE that it has talked to.
 *   2. Each closes its endpoint to the worker, forgets the connection, and then replies.
 *   3. The worker closes its own endpoints and its interface.
 * Opening one takes far longer than making a context. So a worker that has been needed a second
 * time is kept, and a loop over contexts pays twice at most. */
#ifndef GSH_TRANSPORT_RETIRE_H
#define GSH_TRANSPORT_RETIRE_H

/* For a connection that is quiet, and that no context has or can get meanwhile. */
void gsh_retire_connection(const char *call, unsigned connection);

#endif
