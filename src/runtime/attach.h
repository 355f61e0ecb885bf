/* Attaching a GPU to a running job: its heap, its FIFOs and inbox, and the state of kernels. */
#ifndef GSH_RUNTIME_ATTACH_H
#define GSH_RUNTIME_ATTACH_H

#include "base/compiler.h"

/* Collective the first time. Returns whether the job has GPUs. */
bool gsh_attach(const char *call);

/* Its first step, which is not collective: chooses the GPU and makes its context current. */
void gsh_attach_device(const char *call);

/* What gsh_attach has found or would find, without being collective. */
bool gsh_attach_has_gpu(const char *call);
/* Whether gsh_attach has been called since init. */
bool gsh_attach_is_decided(void);

/* Once the progress thread has stopped. */
void gsh_attach_close(const char *call);

/* The names of the device routines, by number. The API's generator defines it. */
extern GSH_HIDDEN const char gsh_device_call_names[];

/* Has the library's kernels end in their next lasting wait. It makes no CUDA call. */
void gsh_attach_end_kernels(void);

#endif
