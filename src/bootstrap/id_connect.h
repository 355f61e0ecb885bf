/* How a client reaches a unique id's server. */
#ifndef GSH_BOOTSTRAP_ID_CONNECT_H
#define GSH_BOOTSTRAP_ID_CONNECT_H

#include "bootstrap/id_wire.h"

/* Tries the server's Unix socket, and then TCP. Returns 0 and a blocking socket, or a status. */
int gsh_id_connect(const char *call, const struct gsh_id *id, uint64_t deadline, int *connection);

/* Why a server may refuse a connection, or close it unanswered. */
#define GSH_ID_ADVICE "an id starts one job, and the process that made it must still be running"

#endif
