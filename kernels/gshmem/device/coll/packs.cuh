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

/* A bit for each of a pack's first `bytes`, which may be more than it has, or negative. */
GSHMEMI_INLINE unsigned first_bytes(int bytes)
{
    return (1u << max(min(bytes, pack_bytes), 0)) - 1;
}

constexpr unsigned whole_pack = (1u << pack_bytes) - 1;

/* Both take the bytes that `mask` names, in the widest accesses that the address allows. */

GSHMEMI_INLINE uint4 load_bytes(const char *address, unsigned mask)
{
    if (mask == whole_pack && is_aligned(address, pack_bytes))
        return *(const uint4 *)address;
    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (is_aligned(address, 4) && (mask >> 4 * i & 15) == 15)
            words[i] = ((const uint32_t *)address)[i], mask ^= 15 << 4 * i;
#pragma unroll 1
    for (; mask != 0; mask &= mask - 1) {
        int at = __ffs((int)mask) - 1;
        uint32_t bits = (uint32_t)(unsigned char)address[at] << at % 4 * 8;
#pragma unroll
        for (int i = 0; i < 4; i++)
            words[i] |= at / 4 == i ? bits : 0;
    }
    return {words[0], words[1], words[2], words[3]};
}

GSHMEMI_INLINE void store_bytes(char *address, uint4 pack, unsigned mask)
{
    if (mask == whole_pack && is_aligned(address, pack_bytes))
        return store_whole(address, pack);
    const uint32_t words[4] = {pack.x, pack.y, pack.z, pack.w};
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (is_aligned(address, 4) && (mask >> 4 * i & 15) == 15)
            ((uint32_t *)address)[i] = words[i], mask ^= 15 << 4 * i;
#pragma unroll 1
    for (; mask != 0; mask &= mask - 1) {
        int at = __ffs((int)mask) - 1;
        address[at] = (char)__byte_perm(at < 8 ? pack.x : pack.z, at < 8 ? pack.y : pack.w, at % 8);
    }
}

GSHMEMI_END

#endif
