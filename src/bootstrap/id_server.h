/* The sockets and the thread of a unique id's server. id_wire.h describes the protocol. */
#ifndef GSH_BOOTSTRAP_ID_SERVER_H
#define GSH_BOOTSTRAP_ID_SERVER_H

#include "bootstrap/id_wire.h"

/* Starts a server in this process, for one job. Returns 0 or a status. */
int gsh_id_server_start(const char *call, bool with_port, gshmem_unique_id_t *result);

/* Whether this process runs the id's server. */
bool gsh_id_server_is_here(const struct gsh_id *id);

#endif
