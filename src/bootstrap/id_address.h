/* Where a unique id's server listens, and how a client gets there. */
#ifndef GSH_BOOTSTRAP_ID_ADDRESS_H
#define GSH_BOOTSTRAP_ID_ADDRESS_H

#include "bootstrap/id_wire.h"

/* Picks the address at which other machines reach this one, or leaves it alone if loopback is asked
 * for or is all there is. Returns 0 or a status. */
int gsh_id_choose_address(const char *call, union gsh_address *address);

/* Tries the server's Unix socket, and then TCP. Returns 0 and a blocking socket, or a status. */
int gsh_id_connect(const char *call, const struct gsh_id *id, uint64_t deadline, int *connection);

/* Why a server may refuse a connection, or close it unanswered. */
#define GSH_ID_ADVICE "an id starts one job, and the process that made it must still be running"

#endif
