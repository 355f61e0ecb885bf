/* A kernel that fails leaves numbers in the error record. This turns them into a message. */
#ifndef GSH_GPU_KERNEL_ERRORS_H
#define GSH_GPU_KERNEL_ERRORS_H

#include <gshmem/abi/calls.h>
#include <gshmem/abi/transport.h>

#include "base/compiler.h"

/* `call_names` lists the routines by number, each followed by a space. */
void gsh_kernel_calls_open(const char *call_names);
bool gsh_kernel_call_exists(unsigned call);
bool gsh_kernel_call_is_on_stream(unsigned call);

/* Gives "gshmem_int_p in a kernel", in a buffer that lasts until the next call. */
const char *gsh_kernel_call_name(unsigned call);

/* For an enum gshmemi_argument. */
const char *gsh_kernel_argument_name(uint64_t which);

_Noreturn void gsh_kernel_failed(const struct gshmemi_error_record *record);
_Noreturn void gsh_kernel_sent_nonsense(unsigned call, const char *field);

#endif
