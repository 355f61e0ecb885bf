/* CUDA C++ lays out the shared structs as C does, on the host and on the device. The test includes
 * every header of the ABI before this file. */
#include <gshmem/abi/base.h>

#define SIZE(type, bytes) static_assert(sizeof(type) == (bytes), #type);
#define SIZE_AT_LEAST(type, bytes) static_assert(sizeof(type) >= (bytes), #type);
#define FIELD(type, name, offset, bytes)                                                           \
    static_assert(offsetof(type, name) == (offset) && sizeof(((type *)0)->name) == (bytes), #name);
#define VALUE(name, value) static_assert((name) == (value), #name);
#define VALUE_AT_LEAST(name, value) static_assert((name) >= (value), #name);
#define MACRO(name, text)
#define ROUTINES(count, digest)

#include "layout.def"
