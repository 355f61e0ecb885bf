#ifndef GSH_BASE_DESCRIPTORS_H
#define GSH_BASE_DESCRIPTORS_H

/* If standard input, output or error is closed, the next descriptor that we, PMIx, UCX or CUDA open
 * takes its number, and the program's printf writes to a heap or a socket. This fills those numbers
 * for good, with descriptors on which reads and writes fail as on closed ones. */
void gsh_descriptors_reserve_standard(void);

#endif
