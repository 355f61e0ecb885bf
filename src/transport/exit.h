/* Ends the whole job in good order. Callers hold the main worker's lock, and keep it. */
#ifndef GSH_TRANSPORT_EXIT_H
#define GSH_TRANSPORT_EXIT_H

/* Has every other PE flush its output and exit with the status. */
void gsh_exit_tell_all(int status);

/* The same, and this PE exits too. */
_Noreturn void gsh_exit_for_kernel(int status);

/* Does not return if a PE has asked to end the job. */
void gsh_exit_if_requested(void);

#endif
