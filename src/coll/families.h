/* The family of algorithms of each collective, and GSHMEM_COLL_ALGORITHMS, which forces them. */
#ifndef GSH_COLL_FAMILIES_H
#define GSH_COLL_FAMILIES_H

#include "coll/engine.h"

extern GSH_HIDDEN const struct gsh_family *const gsh_families[GSHMEMI_PATTERN_COUNT];

/* A bad value ends the job. */
void gsh_families_read_setting(const char *call);

#endif
