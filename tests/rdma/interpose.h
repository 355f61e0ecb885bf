/* For a library or a program that takes the place of some of UCX's functions. */
#ifndef GSH_TESTS_RDMA_INTERPOSE_H
#define GSH_TESTS_RDMA_INTERPOSE_H

#include <dlfcn.h>
#include <ucp/api/ucp.h>

/* UCX's own function. gshmem loads UCX privately, so RTLD_NEXT would not find it. */
#define REAL(function)                                                                             \
    (__extension__({                                                                               \
        static void *_Atomic found;                                                                \
        if (!found)                                                                                \
            found = dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), #function);               \
        (__typeof__(function) *)found;                                                             \
    }))

#endif
