/* Packets between PEs of one node, through a circular buffer in the receiver's control segment.
 * They carry what mapped memory cannot do, so that a job on one node needs no network. */
#ifndef GSH_TRANSPORT_SHM_MAILBOX_H
#define GSH_TRANSPORT_SHM_MAILBOX_H

#include "base/compiler.h"

/* False if there is no room just now. */
bool gsh_mailbox_send(int pe, const void *packet, size_t bytes);

/* Hands over each packet that has arrived. Returns whether there was one. */
bool gsh_mailbox_poll(void (*deliver)(const void *packet, size_t bytes));

/* Asks the next sender to ring the doorbell. False if a packet is already there. */
bool gsh_mailbox_arm(void);

#endif
