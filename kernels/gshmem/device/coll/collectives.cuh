/* The collectives that move data. Unless they are small, they meet, so that every dest is ready;
 * put; and meet again. The buffers are symmetric, on the GPU or on the host.
 * `Movers` are the threads that move data: the callers, or in the library's kernels the grid. */
#ifndef GSHMEM_DEVICE_COLLECTIVES_CUH
#define GSHMEM_DEVICE_COLLECTIVES_CUH

#include <gshmem/device/coll/exchange.cuh>
#include <gshmem/device/coll/slices.cuh>

GSHMEMI_BEGIN

/* Each PE starts with a different member, so that they do not all meet at one, and ends with
 * itself. */
template <class Movers>
GSHMEMI_INLINE void put_blocks(const group &members, const delivery &what, size_t offset)
{
    /* An active set's root keeps its dest. */
    bool to_self = (members.is_team || what.from == everyone) &&
                   what.dest + offset != what.source + what.source_offset(members.me);
#pragma unroll 1
    for (int i = 1; i < members.size + to_self && what.bytes > 0; i++) {
        int member = members.after_me(i);
        if (what.links(members.me, member))
            forward<Movers>(members.call, what.dest + offset,
                            what.source + what.source_offset(member), what.bytes,
                            members.pe(member));
    }
}

/* A move of a broadcast across nodes: within the root's run first, then along every lane. */
template <class Movers, class Handle>
GSHMEMI_INLINE void spread(Handle handle, const delivery &what, int number)
{
    group members = handle.open();
    int bits = members.near_bits, root = what.from;
    const char *source = members.me == root ? what.source : what.dest;
    if (number == 0 && members.me == root && members.is_team && what.dest != source)
        forward<Movers>(members.call, what.dest, source, what.bytes, state().me);
    if (number >= rounds_of(members))
        return pass_slices_on<Movers>(handle, number, what.dest, source, what.bytes,
                                      members.pe(root));

    sync_round now = round_of(members, number);
    const group &level = now.level;
    int behind = level.before_me(now.is_far ? root >> bits : root & ((1 << bits) - 1));
    if ((!now.is_far && (members.me ^ root) >> bits != 0) ||
        (behind & ((now.distance() << now.radix_bits) - 1)) != 0)
        return;
    bool whole = what.bytes <= GSHMEMI_TREE_BYTES;
    slices cut = whole ? slices{0, what.bytes, what.bytes} : slices_of(members, now, what.bytes);
#pragma unroll 1
    for (int ahead = now.distance(); ahead < min(now.span(), level.size - behind);
         ahead += now.distance()) {
        int member = level.after_me(ahead),
            count = min(now.distance(), level.size - behind - ahead);
        push_slices<Movers>(level, cut, what.dest, source, whole ? 0 : member, count,
                            level.pe(member));
    }
}

template <class Scope, class Movers = Scope, class Handle>
GSHMEMI_OUTLINE void deliver(Handle handle, delivery what, stages part)
{
    group members = handle.open();
    if (can_exchange(members, what.dest, what.source, what.bytes)) {
        gshmemi_small_slot *slots = exchange<Scope>(handle, what);
        for_each_pack<Scope>(members, (int)what.bytes, [&](int member, int offset) {
            if (what.links(member, members.me))
                store_pack(what.dest + what.dest_offset(member) + offset, (int)what.bytes - offset,
                           take_pack<uint8_t>(slots[member], offset));
        });
        return Scope::sync();
    }
    bool is_broadcast = what.from != everyone && !what.splits;
    gshmemi_plan plan =
        is_broadcast ? gshmemi_broadcast_plan(near_bits_of(members), what.bytes) : GSHMEMI_DIRECT;
    run_stages<Scope>(handle, plan, part, [&](int number) {
        if (plan == GSHMEMI_DIRECT)
            put_blocks<Movers>(handle.open(), what, what.dest_offset(members.me));
        else
            spread<Movers>(handle, what, number);
    });
}

GSHMEMI_INLINE void require_buffers(unsigned call, const void *dest, size_t dest_bytes,
                                    const void *source, size_t source_bytes)
{
    require_length(call, max(dest_bytes, source_bytes));
    require_buffer(call, GSHMEMI_ARG_DEST, dest, dest_bytes);
    require_buffer(call, GSHMEMI_ARG_SOURCE, source, source_bytes);
}

GSHMEMI_INLINE void require_apart(unsigned call, const void *dest, size_t dest_bytes,
                                  const void *source, size_t source_bytes)
{
    uintptr_t apart = (uintptr_t)dest - (uintptr_t)source;
    require(apart >= source_bytes && -apart >= dest_bytes, call, GSHMEMI_OVERLAP, (int64_t)apart);
}

enum rooted { no_root, from_root, to_root };

template <class Scope, class Handle>
GSHMEMI_INLINE int move_blocks(Handle handle, void *dest, const void *source, size_t bytes,
                               bool splits, rooted direction = no_root, int root = everyone)
{
    group members = handle.open();
    require(direction == no_root || (unsigned)root < (unsigned)members.size, members.call,
            GSHMEMI_BAD_ROOT, root);
    size_t all = product(bytes, (size_t)members.size);
    size_t dest_bytes = direction == from_root ? bytes : all, source_bytes = splits ? all : bytes;
    require_buffers(members.call, dest, dest_bytes, source, source_bytes);
    /* Otherwise dest may be source, or hold it as this PE's block. */
    if (splits || direction == to_root)
        require_apart(members.call, dest, dest_bytes, source, source_bytes);
    check_collective<Scope>(members, bytes, root, dest, dest_bytes, source, source_bytes);
    deliver<Scope>(handle,
                   {(char *)dest, (const char *)source, bytes,
                    direction == from_root ? root : everyone,
                    direction == to_root ? root : everyone, splits},
                   {});
    return 0;
}

template <class Scope, class Handle>
GSHMEMI_INLINE int broadcast(Handle handle, void *dest, const void *source, size_t bytes, int root)
{
    return move_blocks<Scope>(handle, dest, source, bytes, false, from_root, root);
}

template <class Scope, class Handle>
GSHMEMI_INLINE int scatter(Handle handle, void *dest, const void *source, size_t bytes, int root)
{
    return move_blocks<Scope>(handle, dest, source, bytes, true, from_root, root);
}

template <class Scope, class Handle>
GSHMEMI_INLINE int gather(Handle handle, void *dest, const void *source, size_t bytes, int root)
{
    return move_blocks<Scope>(handle, dest, source, bytes, false, to_root, root);
}

template <class Scope, class Handle>
GSHMEMI_INLINE int fcollect(Handle handle, void *dest, const void *source, size_t bytes)
{
    return move_blocks<Scope>(handle, dest, source, bytes, false);
}

template <class Scope, class Handle>
GSHMEMI_INLINE int alltoall(Handle handle, void *dest, const void *source, size_t bytes)
{
    return move_blocks<Scope>(handle, dest, source, bytes, true);
}

template <class Scope>
GSHMEMI_INLINE void publish_length(const group &members, size_t bytes)
{
    Scope::sync();
    if (Scope::leads())
        fetch_bits(members.call, GSHMEMI_OP_SWAP, &members.psync[GSHMEMI_SYNC_COUNT], 8, bytes, 0,
                   state().me);
    Scope::sync();
}

template <class Scope>
GSHMEMI_INLINE size_t sum_lower_lengths(const group &members)
{
    size_t sum = 0;
#pragma unroll 1
    for (int member = 0; Scope::leads() && member < members.me; member++)
        sum += fetch_bits(members.call, GSHMEMI_OP_LOAD, &members.psync[GSHMEMI_SYNC_COUNT], 8, 0,
                          0, members.pe(member));
    return Scope::share(sum);
}

template <class Scope, class Movers = Scope, class Handle>
GSHMEMI_OUTLINE void concatenate(Handle handle, char *dest, const char *source, size_t bytes,
                                 stages part)
{
    if (part.first == 0)
        publish_length<Scope>(handle.open(), bytes);
    run_stages<Scope>(handle, GSHMEMI_DIRECT, part, [&](int) {
        group members = handle.open();
        size_t offset = sum_lower_lengths<Scope>(members);
        if (Scope::leads() && bytes > 0)
            check_range(members.call, GSHMEMI_ARG_DEST, dest, offset + bytes);
        put_blocks<Movers>(members, {dest, source, bytes, everyone, everyone, false}, offset);
    });
    if (part.last >= gshmemi_last_stage(GSHMEMI_DIRECT, 0))
        publish_length<Scope>(handle.open(), 0);
}

template <class Scope, class Handle>
GSHMEMI_INLINE int collect(Handle handle, void *dest, const void *source, size_t bytes)
{
    group members = handle.open();
    require_buffers(members.call, dest, bytes, source, bytes);
    check_collective<Scope>(members, 0, everyone, dest, bytes, source, bytes);
    concatenate<Scope>(handle, (char *)dest, (const char *)source, bytes, {});
    return 0;
}

/* The pitches are in bytes. */
template <class Scope, class Movers = Scope, class Handle>
GSHMEMI_OUTLINE void transpose(Handle handle, char *dest, const char *source, size_t dest_pitch,
                               size_t source_pitch, size_t count, size_t size, stages part)
{
    run_stages<Scope>(handle, GSHMEMI_DIRECT, part, [&](int) {
        group members = handle.open();
#pragma unroll 1
        for (size_t i = Movers::rank(); i < count; i += Movers::size())
#pragma unroll 1
            for (int ahead = 1; ahead <= members.size; ahead++) {
                int member = members.after_me(ahead);
                forward<thread_scope>(members.call, dest + (members.me * count + i) * dest_pitch,
                                      source + (member * count + i) * source_pitch, size,
                                      members.pe(member));
            }
    });
}

template <class Scope, class Handle>
GSHMEMI_INLINE int alltoalls(Handle handle, void *dest, const void *source, ptrdiff_t dest_stride,
                             ptrdiff_t source_stride, size_t count, size_t size)
{
    group members = handle.open();
    unsigned call = members.call;
    require(dest_stride >= 1 && source_stride >= 1, call, GSHMEMI_BAD_STRIDE,
            min(dest_stride, source_stride));
    size_t elements = product(count, (size_t)members.size);
    require_length(call, product(elements, size));
    size_t dest_bytes = extent_of(call, dest, dest_stride, size, size, elements).bytes;
    size_t source_bytes = extent_of(call, source, source_stride, size, size, elements).bytes;
    require_buffers(call, dest, dest_bytes, source, source_bytes);
    check_collective<Scope>(members, count * size, everyone, dest, dest_bytes, source,
                            source_bytes);
    transpose<Scope>(handle, (char *)dest, (const char *)source, dest_stride * size,
                     source_stride * size, count, size, {});
    return 0;
}

GSHMEMI_END

#endif
