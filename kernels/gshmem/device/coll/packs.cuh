/* A pack is the 16 bytes that a thread moves at once. These load and store packs that a buffer
 * covers only in part, or that are not aligned. */
#ifndef GSHMEM_DEVICE_COLL_PACKS_CUH
#define GSHMEM_DEVICE_COLL_PACKS_CUH

#include <gshmem/device/state.cuh>

GSHMEMI_BEGIN

constexpr int pack_bytes = 16;

template <class To, class From>
GSHMEMI_INLINE To reinterpret(const From &from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* The first `bytes` of a pack, which may be more than it has, or negative. */
GSHMEMI_INLINE uint4 load_bytes(const char *address, int bytes)
{
    if (bytes >= pack_bytes && is_aligned(address, pack_bytes))
        return *(const uint4 *)address;
    bytes = min(bytes, pack_bytes);
    int step = is_aligned(address, 4) && bytes % 4 == 0 ? 4 : 1;
    uint4 pack = {};
#pragma unroll 1
    for (int at = bytes - step; at >= 0; at -= step) {
        unsigned next = step == 4 ? *(const uint32_t *)(address + at) : (unsigned)address[at] << 24;
        pack.w = __funnelshift_lc(pack.z, pack.w, 8 * step);
        pack.z = __funnelshift_lc(pack.y, pack.z, 8 * step);
        pack.y = __funnelshift_lc(pack.x, pack.y, 8 * step);
        pack.x = __funnelshift_lc(next, pack.x, 8 * step);
    }
    return pack;
}

/* Bytes `begin` to `end` of a pack; the end is at most its size. */
GSHMEMI_INLINE void store_part(char *address, uint4 pack, int begin, int end)
{
    int step = is_aligned(address, 4) && (begin | end) % 4 == 0 ? 4 : 1;
#pragma unroll 1
    for (int at = 0; at < end; at += step) {
        if (at >= begin && step == 4)
            *(uint32_t *)(address + at) = pack.x;
        else if (at >= begin)
            address[at] = (char)pack.x;
        pack.x = __funnelshift_rc(pack.x, pack.y, 8 * step);
        pack.y = __funnelshift_rc(pack.y, pack.z, 8 * step);
        pack.z = __funnelshift_rc(pack.z, pack.w, 8 * step);
        pack.w = __funnelshift_rc(pack.w, 0, 8 * step);
    }
}

GSHMEMI_INLINE void store_bytes(char *address, uint4 pack, int begin, int end)
{
    if (begin == 0 && end == pack_bytes && is_aligned(address, pack_bytes))
        store_whole(address, pack);
    else
        store_part(address, pack, begin, end);
}

GSHMEMI_END

#endif
