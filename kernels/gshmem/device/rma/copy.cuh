/* Copies between any two kinds of memory, by all threads of a scope. */
#ifndef GSHMEM_DEVICE_COPY_CUH
#define GSHMEM_DEVICE_COPY_CUH

#include <gshmem/device/arch/bulk_copy.cuh>
#include <gshmem/device/scope.cuh>

GSHMEMI_BEGIN

/* One load at a time. */
template <class Scope, class Word>
GSHMEMI_INLINE void copy_few_words(char *to, const char *from, int bytes)
{
    unsigned first = Scope::rank() * sizeof(Word), stride = Scope::size() * sizeof(Word);
    to += first, from += first;
#pragma unroll 1
    for (int left = bytes - (int)first; left > 0; left -= (int)stride, to += stride, from += stride)
        *(Word *)to = *(const Word *)from;
}

/* Several loads go out before the first store, to hide the latency of a peer's memory. They are a
 * column of a tile whose rows are as wide as a warp, so their addresses differ by constants.
 * Counting down needs no register for the limit. */
template <class Scope, class Word, int InFlight>
GSHMEMI_INLINE void copy_words(char *to, const char *from, uint64_t bytes)
{
    constexpr unsigned row = Scope::lanes * sizeof(Word), tile = InFlight * row;
    unsigned first = Scope::rank() * sizeof(Word), stride = Scope::size() * sizeof(Word);
    uint64_t tiled = InFlight > 1 ? bytes / tile * tile : 0;
    copy_few_words<Scope, Word>(to + tiled, from + tiled, (int)(bytes - tiled));
#pragma unroll 1
    for (auto column = (int64_t)(tiled / InFlight - sizeof(Word) - first);
         InFlight > 1 && column >= 0; column -= stride) {
        forget(column);
        int64_t at = InFlight * column - (InFlight - 1) * ((unsigned)column % row);
        Word words[InFlight];
#pragma unroll
        for (int i = 0; i < InFlight; i++)
            words[i] = *(const Word *)(from + at + i * row);
#pragma unroll
        for (int i = 0; i < InFlight; i++)
            *(Word *)(to + at + i * row) = words[i];
    }
}

/* Uses the widest access that addresses so far `apart` allow, and single bytes at the ends. `Size`
 * is signed; 32 bits of it make for less code. */
template <class Scope, int InFlight, class Size>
GSHMEMI_INLINE void copy_apart(char *to, const char *from, Size bytes, unsigned apart)
{
    int mask = apart % 16 == 0 ? 15 : 3;
    int head = (int)(-(unsigned)(uintptr_t)to & mask);
    Size body = apart % 4 == 0 && bytes > head ? (bytes - head) & ~(Size)mask : 0;
#pragma unroll 1
    for (Size i = (int)Scope::rank(); i < bytes - body; i += (int)Scope::size()) {
        Size offset = i < head ? i : i + body;
        to[offset] = from[offset];
    }
    if (mask == 15)
        copy_words<Scope, uint4, InFlight>(to + head, from + head, body);
    else
        copy_words<Scope, uint32_t, InFlight>(to + head, from + head, body);
}

/* A lone thread hands a long copy out of shared memory to the bulk engine. That costs a fence and
 * a round trip, as do about 500 stores; a warp or a block seldom has as many for each
 * thread. Where the compiler knows that the source is not shared, this leaves no code. */
template <class Scope>
GSHMEMI_INLINE bool copy_in_bulk(void *, const void *, size_t)
{
    return false;
}

#ifndef GSHMEM_NO_BULK_COPY
template <>
GSHMEMI_INLINE bool copy_in_bulk<thread_scope>(void *dest, const void *source, size_t bytes)
{
    if (!has_bulk_copies || !__isShared(source) || !__isGlobal(dest) || bytes < 8192 ||
        ((uintptr_t)dest | (uintptr_t)source | bytes) % 16 != 0)
        return false;
    fence_async_proxy();
    begin_bulk_store(dest, source, (unsigned)bytes);
    await_bulk_stores();
    return true;
}
#endif

template <class Scope>
GSHMEMI_INLINE void copy(void *dest, const void *source, size_t bytes)
{
    if (copy_in_bulk<Scope>(dest, source, bytes))
        return;
    copy_apart<Scope, 4>((char *)dest, (const char *)source, (int64_t)bytes,
                         (unsigned)((uintptr_t)dest ^ (uintptr_t)source));
}

/* For addresses that are aligned alike. */
template <class Scope, int InFlight>
GSHMEMI_INLINE void copy_piece(char *to, const char *from, unsigned bytes)
{
    copy_apart<Scope, InFlight>(to, from, (int)bytes, 0);
}

GSHMEMI_END

#endif
