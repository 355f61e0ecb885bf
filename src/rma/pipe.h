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

/* A message that moves in steps. It starts as zeros but for its buffer, length, PE and direction.
 */
struct gsh_passage {
    char *buffer;
    size_t bytes, done;
    int pe;
    bool sends, has_pipe, is_finished;
    bool is_refused; /* a receive has found a message of `done` bytes, and has left it */
};

/* Call it before the first passage. */
int gsh_pipes_prepare(const char *call);
/* Moves one piece, if that needs no wait, and returns whether it has. */
bool gsh_pipe_advance(const char *call, struct gsh_passage *passage);
int gsh_pipe_refuse_length(const char *call, size_t expected, size_t sent, int pe);

#endif
