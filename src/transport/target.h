/* Executes other PEs' requests on this PE's memory, each connection's in order: the CPU does those
 * on host memory and the inbox those on the GPU. Every request is checked first. No CUDA call is
 * made. Callers hold the main worker's lock. */
#ifndef GSH_TRANSPORT_TARGET_H
#define GSH_TRANSPORT_TARGET_H

#include "transport/link.h"

void gsh_target_open(void);
void gsh_target_close(void);

void gsh_target_receive(const struct gsh_packet_header *header, const char *data);

/* Goes on with requests that had to wait. Returns whether any could. */
bool gsh_target_serve(void);
bool gsh_target_idle(void);

/* True once a PE has asked this one to exit. */
bool gsh_target_exit_requested(int *status);
/* The number of exit messages of that stage so far. */
int gsh_target_exit_news(enum gsh_exit_stage stage);

/* Executes a valid word, put or get request on host memory. A put's bytes come from `payload`;
 * the reply's go to `result`. */
void gsh_target_execute(const struct gsh_message *request, char *address, const void *payload,
                        void *result);

#endif
