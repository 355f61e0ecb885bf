/* The profiling interface: every shmem_ routine under a second name, pshmem_.
 * The library never calls a public name, so a tool that overrides one sees each call once. */
#ifndef GSHMEM_PSHMEM_H
#define GSHMEM_PSHMEM_H

#if !defined(GSHMEM_HEADER_WARNINGS) && !defined(__CUDACC_RTC__)
#pragma GCC system_header
#endif
#include <gshmem/hide_macros.h>

#include <shmem.h>

#include <gshmem/pshmem_api.h>

#include <gshmem/restore_macros.h>

#endif
