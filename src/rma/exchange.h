/* Several sends and receives at once, and those that do not block. They wait in one list, whose
 * messages each move as far as their pipe allows. Callers work through it while they wait, and a
 * thread does for requests that nobody waits for. */
#ifndef GSH_RMA_EXCHANGE_H
#define GSH_RMA_EXCHANGE_H

#include "rma/pipe.h"
#include "rma/request.h"

#define GSH_EXCHANGE_PARAMETERS                                                                    \
    const gshmem_message_t *sends, size_t send_count, const gshmem_message_t *receives,            \
        size_t receive_count

int gsh_exchange_check(const char *call, GSH_EXCHANGE_PARAMETERS);
int gsh_exchange_run(const char *call, GSH_EXCHANGE_PARAMETERS);
int gsh_exchange_start(const char *call, GSH_EXCHANGE_PARAMETERS, gshmem_req_t *request);

/* At finalize: waits for the sends; then ends the thread, and drops what is left. */
void gsh_exchange_drain(const char *call);
void gsh_exchange_stop(void);

extern GSH_HIDDEN atomic_int gsh_exchanges_listed;

/* A single message must not overtake those in the list. */
GSH_INLINE int gsh_exchange_send(const char *call, const void *buffer, size_t bytes, int pe)
{
    if (GSH_UNLIKELY(gsh_exchanges_listed))
        return gsh_exchange_run(call, &(gshmem_message_t){(void *)buffer, bytes, pe}, 1, NULL, 0);
    return gsh_pipe_send(call, buffer, bytes, pe);
}

GSH_INLINE int gsh_exchange_receive(const char *call, void *buffer, size_t bytes, int pe)
{
    if (GSH_UNLIKELY(gsh_exchanges_listed))
        return gsh_exchange_run(call, NULL, 0, &(gshmem_message_t){buffer, bytes, pe}, 1);
    return gsh_pipe_receive(call, buffer, bytes, pe);
}

#endif
