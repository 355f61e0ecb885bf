/* Send and receive on the host. Each PE has a pipe from every other in its control segment, which
 * takes memory only once it is used. Mistakes are printed and give a status. */
#ifndef GSH_RMA_PIPE_H
#define GSH_RMA_PIPE_H

#include "base/compiler.h"

/* How much of the end of a control segment of this size the pipes take. */
size_t gsh_pipes_bytes(size_t control_bytes);

/* `control_bytes` is the size of the smallest control segment in the job. */
void gsh_pipes_open(size_t control_bytes);

int gsh_pipe_send(const char *call, const void *buffer, size_t bytes, int pe);
int gsh_pipe_receive(const char *call, void *buffer, size_t bytes, int pe);

/* Checks the arguments of a send or a receive, on the host or on a stream. */
int gsh_pipe_check(const char *call, const void *buffer, size_t bytes, int pe);

#endif
