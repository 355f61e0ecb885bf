/* Gives each context a connection. Connections and their connections last until finalize, so that
 * making a context is cheap. When all are in use, contexts share them, which is correct but slower.
 * One thread at a time. */
#ifndef GSH_TRANSPORT_CONNECTIONS_H
#define GSH_TRANSPORT_CONNECTIONS_H

#include "transport/route.h"

void gsh_connections_open(void);

unsigned gsh_connections_take(bool with_own_worker);
void gsh_connections_give_back(unsigned connection);

/* One more than the highest connection so far. Any thread may ask. */
unsigned gsh_connections_ever_used(void);

#endif
