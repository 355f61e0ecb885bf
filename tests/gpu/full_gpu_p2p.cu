#define GSHMEM_P2P_ONLY
#include "full_gpu.cu" /* NOLINT(bugprone-suspicious-include): the same tests, built another way */
