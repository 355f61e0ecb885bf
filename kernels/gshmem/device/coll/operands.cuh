/* The arguments of a collective, and who sends what to whom by the table in abi/shapes.h. */
#ifndef GSHMEM_DEVICE_COLL_OPERANDS_CUH
#define GSHMEM_DEVICE_COLL_OPERANDS_CUH

#include <gshmem/device/team.cuh>

GSHMEMI_BEGIN

constexpr int no_root = -1;

GSHMEMI_INLINE size_t heap_offset(const void *address)
{
    return (uintptr_t)address - (uintptr_t)state().heap;
}

/* `bytes` is a block: what one member gives another. */
struct operands {
    gshmemi_pattern pattern;
    char *dest;
    const char *source;
    size_t bytes;
    int root;

    GSHMEMI_INLINE bool has(unsigned traits) const { return gshmemi_has(pattern, traits); }
    GSHMEMI_INLINE bool from_root() const { return has(GSHMEMI_FROM_ROOT); }
    GSHMEMI_INLINE bool to_root() const { return has(GSHMEMI_TO_ROOT); }
    GSHMEMI_INLINE bool is_scan() const { return has(GSHMEMI_SCANS); }
    GSHMEMI_INLINE bool splits() const { return has(GSHMEMI_SPLITS); }
    GSHMEMI_INLINE bool joins() const { return has(GSHMEMI_JOINS); }

    GSHMEMI_INLINE const char *source_for(int receiver) const
    {
        return source + (splits() ? (unsigned)receiver * bytes : 0);
    }
    GSHMEMI_INLINE char *dest_for(int sender) const
    {
        return dest + (joins() ? (unsigned)sender * bytes : 0);
    }

    GSHMEMI_INLINE int64_t distance() const { return (int64_t)source - (int64_t)dest; }

    GSHMEMI_INLINE int receivers(const group &members) const
    {
        return to_root() ? 1 : from_root() && members.me != root ? 0 : members.size;
    }
    /* Each PE starts with a different member, so that they do not all send to one at once, and ends
     * with itself. */
    GSHMEMI_INLINE int receiver(const group &members, int index) const
    {
        return to_root() ? root : members.after_me(index + 1);
    }

    /* The senders are consecutive members. */
    GSHMEMI_INLINE int first_sender() const { return from_root() ? root : 0; }
    GSHMEMI_INLINE int senders(const group &members) const
    {
        return from_root() ? 1 : to_root() && members.me != root ? 0 : members.size;
    }

    GSHMEMI_INLINE bool are_in_gpu_heap() const
    {
        return in_gpu_heap(dest, bytes) && in_gpu_heap(source, bytes);
    }
};

/* Operands as a program's kernel passes them on. As with a group's handle, code opens them where it
 * needs them, so that nothing derived from them stays in registers across a wait. */
template <gshmemi_pattern Pattern>
struct arguments {
    char *dest;
    const char *source;
    size_t bytes;
    int root;

    GSHMEMI_INLINE operands open()
    {
        forget(dest), forget(source), forget(bytes);
        return {Pattern, dest, source, bytes, root};
    }
};

GSHMEMI_END

#endif
