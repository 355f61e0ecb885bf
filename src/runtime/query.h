/* The standard's queries. */
#ifndef GSH_RUNTIME_QUERY_H
#define GSH_RUNTIME_QUERY_H

#include <gshmem/common.h>

#include "base/compiler.h"

int gsh_query_my_pe(const char *call);
int gsh_query_n_pes(const char *call);
void gsh_query_thread(const char *call, int *provided);
void gsh_query_initialized(const char *call, int *initialized);
void gsh_query_version(const char *call, int *major, int *minor);
void gsh_query_name(const char *call, char *name);

int gsh_query_pe_accessible(const char *call, int pe);
int gsh_query_addr_accessible(const char *call, const void *address, int pe);

/* For GPU memory the result is a device address. */
void *gsh_query_ptr(const char *call, gshmem_team_t team, const void *address, int pe);
void *gsh_query_multicast_ptr(const char *call, gshmem_team_t team, const void *address);

#endif
