/* Put and get. The local side is symmetric, or any memory that the calling threads can address; for
 * a warp or a block it is the same memory for all. */
#ifndef GSHMEM_DEVICE_TRANSFER_CUH
#define GSHMEM_DEVICE_TRANSFER_CUH

#include <gshmem/device/rma/atomic.cuh>
#include <gshmem/device/rma/copy.cuh>

GSHMEMI_BEGIN

GSHMEMI_INLINE unsigned piece_of(size_t bytes)
{
    return (unsigned)min(bytes, (size_t)GSHMEMI_PIECE_BYTES);
}

/* Whether the local side is free or filled on return, or only after a quiet. */
enum lending : bool { awaits, lends };

/* The slow path. Under GPUDirect it is one entry. Otherwise the scope's crews take turns at the
 * pieces. A local side that is `on_host` is out of the kernel's reach, so the proxy copies it, and
 * a put waits for that before it returns. */
template <class Scope, gshmemi_op Op, lending Lending>
GSHMEMI_OUTLINE void move_through_fifo(unsigned call, char *remote, char *local, size_t bytes,
                                       int pe, bool on_host)
{
    GSHMEMI_KEEP_LIMIT(move_through_fifo<Scope, Op, Lending>);
    using Crew = typename Scope::crew;
    require_pe(call, pe);
    require_length(call, bytes);
    require_buffer(call, Op == GSHMEMI_OP_PUT ? GSHMEMI_ARG_SOURCE : GSHMEMI_ARG_DEST, local,
                   bytes);
    if (is_direct(remote, local, bytes)) {
        if (Scope::leads())
            post_direct(call, Op, remote, local, bytes, pe);
        if (Lending == awaits && Scope::leads())
            await_direct();
        return;
    }
    int64_t left = (int64_t)bytes;
    auto skip = [&](unsigned pieces) {
        unsigned skipped = pieces * GSHMEMI_PIECE_BYTES;
        remote += skipped, local += skipped, left -= skipped;
    };
    auto skew = [&] { return (unsigned)(uintptr_t)local % 16; };
#pragma unroll 1
    for (skip(Scope::crew_index()); left > 0; skip(Scope::crews())) {
        forget(remote), forget(local), forget(left);
        if (Op == GSHMEMI_OP_PUT) {
            unsigned slot = begin_put_piece<Crew>();
            forget(local), forget(left);
            if (!on_host)
                copy_piece<Crew, 1>(payload_of(slot) + skew(), local, piece_of(left));
            forget(local), forget(left);
            end_put_piece<Crew>(call, slot, remote, piece_of(left), pe, skew(),
                                on_host ? local : nullptr);
        } else {
            unsigned slot = begin_get_piece<Crew>(call, remote, piece_of(left), pe, skew(),
                                                  on_host ? local : nullptr);
            if (!on_host)
                copy_piece<Crew, 4>(local, payload_of(slot) + skew(), piece_of(left));
            end_get_piece<Crew>(slot);
        }
    }
    if (Op == GSHMEMI_OP_PUT && on_host && Crew::leads())
        drain_own_fifo();
}

/* A single word may be a flag, so it moves whole and is seen without a fence. */
GSHMEMI_INLINE bool is_word(const void *address, size_t bytes)
{
    return bytes - 1 < 8 && (bytes & (bytes - 1)) == 0 && is_aligned(address, (unsigned)bytes);
}

/* write and read are put and get without the barriers around them, for collectives to build on.
 * write returns whether the data went through a FIFO. */
template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE bool write(unsigned call, void *dest, const void *source, size_t bytes, int pe,
                          bool on_host)
{
    view there = view_of(dest, bytes, pe);
    if (!p2p_only && (!there.exists || !source || on_host)) {
        move_through_fifo<Scope, GSHMEMI_OP_PUT, Lending>(call, (char *)dest, (char *)source, bytes,
                                                          pe, on_host);
        return true;
    }
    if (!is_word(there.address, bytes)) {
        copy<Scope>(there.address, source, bytes);
    } else if (Scope::leads()) {
        uint64_t bits = 0;
#pragma unroll 1
        for (unsigned i = (unsigned)bytes; i-- > 0;)
            bits = bits << 8 | ((const unsigned char *)source)[i];
        store_relaxed(there.address, bits, (unsigned)bytes);
    }
    return false;
}

template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE void read(unsigned call, void *dest, const void *source, size_t bytes, int pe)
{
    view there = view_of(source, bytes, pe);
    bool on_host = in_host_memory(dest);
    if (!p2p_only && (!there.exists || !dest || on_host)) {
        move_through_fifo<Scope, GSHMEMI_OP_GET, Lending>(call, (char *)source, (char *)dest, bytes,
                                                          pe, on_host);
        return;
    }
    if (!is_word(there.address, bytes)) {
        copy<Scope>(dest, there.address, bytes);
    } else if (Scope::leads()) {
        uint64_t bits = load_acquire(there.address, (unsigned)bytes);
        for (unsigned i = 0; i < bytes; i++, bits >>= 8)
            ((unsigned char *)dest)[i] = (unsigned char)bits;
    }
}

/* A write whose source is symmetric, on the GPU or on the host, and is lent. */
template <class Scope>
GSHMEMI_OUTLINE void forward(unsigned call, char *dest, const char *source, size_t bytes, int pe)
{
    GSHMEMI_KEEP_LIMIT(forward<Scope>);
    write<Scope, lends>(call, dest, source, bytes, pe, !in_gpu_heap(source, bytes));
}

template <class Scope>
GSHMEMI_OUTLINE void check_arguments(unsigned call, bool puts, const char *remote,
                                     size_t remote_bytes, const char *local, size_t local_bytes,
                                     int pe)
{
    GSHMEMI_KEEP_LIMIT(check_arguments<Scope>);
    uint64_t mine = ((uintptr_t)remote * 31 + remote_bytes) * 31 + (unsigned)pe;
    require(Scope::share(mine) == mine, call, GSHMEMI_CALLERS_DIFFER);
    if (Scope::leads()) {
        require_length(call, remote_bytes);
        check_range(call, puts ? GSHMEMI_ARG_DEST : GSHMEMI_ARG_SOURCE, remote, remote_bytes);
        if (in_gpu_heap(local, 1) || in_host_memory(local))
            check_range(call, puts ? GSHMEMI_ARG_SOURCE : GSHMEMI_ARG_DEST, local, local_bytes);
    }
    Scope::sync();
}

template <class Scope>
GSHMEMI_INLINE void begin_transfer(unsigned call, bool puts, const void *remote, const void *local,
                                   size_t bytes, int pe)
{
    Scope::sync();
    if (checking)
        check_arguments<Scope>(call, puts, (const char *)remote, bytes, (const char *)local, bytes,
                               pe);
}

template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE void put(unsigned call, void *dest, const void *source, size_t bytes, int pe)
{
    begin_transfer<Scope>(call, true, dest, source, bytes, pe);
    write<Scope, Lending>(call, dest, source, bytes, pe, in_host_memory(source));
    Scope::sync();
}

template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE void get(unsigned call, void *dest, const void *source, size_t bytes, int pe)
{
    begin_transfer<Scope>(call, false, source, dest, bytes, pe);
    read<Scope, Lending>(call, dest, source, bytes, pe);
    Scope::sync();
}

/* The barrier hands all threads' stores to the leader, so one fence serves them all. */
template <class Scope, lending Lending = awaits>
GSHMEMI_INLINE void put_signal(unsigned call, void *dest, const void *source, size_t bytes,
                               uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)
{
    begin_transfer<Scope>(call, true, dest, source, bytes, pe);
    bool used_fifo = write<Scope, Lending>(call, dest, source, bytes, pe, in_host_memory(source));
    Scope::sync();
    if (Scope::leads())
        send_signal(call, sig_addr, signal, sig_op, pe, used_fifo);
    Scope::sync();
}

template <class Scope, gshmemi_op Op>
GSHMEMI_INLINE void move_row(unsigned call, char *dest, const char *source, size_t bytes, int pe)
{
    if (Op == GSHMEMI_OP_PUT)
        write<Scope>(call, dest, source, bytes, pe, in_host_memory(source));
    else
        read<Scope>(call, dest, source, bytes, pe);
}

/* Every `step`th row from the `first`. */
template <class Scope, gshmemi_op Op>
GSHMEMI_INLINE void move_some_rows(unsigned call, char *dest, const char *source,
                                   ptrdiff_t dest_pitch, ptrdiff_t source_pitch, size_t width,
                                   size_t rows, int pe, unsigned first, unsigned step)
{
#pragma unroll 1
    for (size_t i = first; i < rows; i += step) {
        /* Keeps the compiler from holding values derived from these in registers across calls. */
        forget(i), forget(width);
        move_row<Scope, Op>(call, dest + (ptrdiff_t)i * dest_pitch,
                            source + (ptrdiff_t)i * source_pitch, width, pe);
    }
}

/* The threads share long rows, and take short ones each for itself. */
template <class Scope, gshmemi_op Op>
GSHMEMI_INLINE void move_rows(unsigned call, char *dest, const char *source, ptrdiff_t dest_pitch,
                              ptrdiff_t source_pitch, size_t width, size_t rows, int pe)
{
    if (width == 0)
        return;
    if (Scope::size() > 1 && (rows == 1 || width >= 4 * (size_t)Scope::size()))
        move_some_rows<Scope, Op>(call, dest, source, dest_pitch, source_pitch, width, rows, pe, 0,
                                  1);
    else
        move_some_rows<thread_scope, Op>(call, dest, source, dest_pitch, source_pitch, width, rows,
                                         pe, Scope::rank(), Scope::size());
}

/* The bytes that some rows span, from the lowest. */
struct extent {
    const char *start;
    size_t bytes;
};

GSHMEMI_INLINE extent extent_of(unsigned call, const void *first, ptrdiff_t stride, size_t size,
                                size_t width, size_t rows)
{
    size_t reach = rows > 1 ? product(product((size_t)llabs(stride), size), rows - 1) : 0;
    require(reach >> 47 == 0, call, GSHMEMI_BAD_STRIDE, stride);
    return {(const char *)first - (stride < 0 ? reach : 0), rows && width ? reach + width : 0};
}

template <class Scope, gshmemi_op Op>
GSHMEMI_INLINE void strided(unsigned call, void *dest, const void *source, ptrdiff_t dest_stride,
                            ptrdiff_t source_stride, size_t block, size_t blocks, size_t size,
                            int pe)
{
    constexpr bool puts = Op == GSHMEMI_OP_PUT;
    size_t width = product(block, size);
    require_pe(call, pe);
    require_length(call, product(width, blocks));
    require_buffer(call, GSHMEMI_ARG_DEST, dest, width * blocks);
    require_buffer(call, GSHMEMI_ARG_SOURCE, source, width * blocks);
    require(blocks <= 1 || (size_t)llabs(dest_stride) >= block, call, GSHMEMI_BAD_STRIDE,
            dest_stride);
    extent to = extent_of(call, dest, dest_stride, size, width, blocks);
    extent from = extent_of(call, source, source_stride, size, width, blocks);
    extent remote = puts ? to : from, local = puts ? from : to;
    Scope::sync();
    if (checking)
        check_arguments<Scope>(call, puts, remote.start, remote.bytes, local.start, local.bytes,
                               pe);
    move_rows<Scope, Op>(call, (char *)dest, (const char *)source, dest_stride * (ptrdiff_t)size,
                         source_stride * (ptrdiff_t)size, width, blocks, pe);
    Scope::sync();
}

GSHMEMI_END

#endif
