/* Decides from the environment which job a process belongs to. Two things can mislead:
 *   - A launcher without PMIx, such as torchrun, would leave each process as PE 0 of 1.
 *   - A program that a PE starts inherits the launcher's variables, though it is not that PE. */
#ifndef GSH_BOOTSTRAP_LAUNCHER_H
#define GSH_BOOTSTRAP_LAUNCHER_H

#include "base/compiler.h"

/* True if this process is to connect to PMIx, and false if it is a job of one PE. Ends the process
 * if it is one of several that cannot find each other. */
bool gsh_launcher_use_pmix(const char *call);

/* Once this process is a PE: tells the programs that it starts that the launcher is not theirs. */
void gsh_launcher_claim(void);

#endif
