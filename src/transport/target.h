/* The serving side of origin.h's protocol. It checks each request, and executes a route's requests
 * in order: the CPU those on host memory, and the inbox those on the GPU. A request for host memory
 * waits for the route's earlier ones in the inbox, and holds up no other route meanwhile.
 * No CUDA call is made. Callers hold the main worker's lock. */
#ifndef GSH_TRANSPORT_TARGET_H
#define GSH_TRANSPORT_TARGET_H

#include "transport/link.h"

void gsh_target_open(void);
void gsh_target_close(void);

void gsh_target_receive(const struct gsh_packet_header *header, const char *data);

/* Goes on with requests that had to wait. Returns whether any could. */
bool gsh_target_serve(void);
bool gsh_target_idle(void);
unsigned gsh_target_replies(void); /* so far; it wraps */

/* True once a PE has asked this one to exit. */
bool gsh_target_exit_requested(int *status);
/* The number of exit messages of that stage so far. */
int gsh_target_exit_news(enum gsh_exit_stage stage);

#endif
