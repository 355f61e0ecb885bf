/* Hashes by which the PEs find out whether an offset in the globals names the same variable on all
 * of them. They compare the executables first, and the dearer hash only if those differ. */
#ifndef GSH_HEAP_FINGERPRINT_H
#define GSH_HEAP_FINGERPRINT_H

#include <stdint.h>

/* Of the linker's build id or, without one, of the code and constants. */
uint64_t gsh_fingerprint_of_executable(void);

/* Of the name, offset and size of every global. Without a symbol table these are unknown, and the
 * result is the executable's fingerprint. */
uint64_t gsh_fingerprint_of_globals(void);

#endif
