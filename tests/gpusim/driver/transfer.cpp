// Copies, fills and stream operations on single values: the calls, and what the engine does.
#include "cost/meter.h"
#include "driver/driver.h"
#include "exec/weak_memory.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>

using namespace gpusim;

namespace
{

enum class Kind : u8 { pageable, pinned, device };
enum class Call : u8 { blocking, asynchronous };

// Which sides of a copy the caller has said to be device memory.
enum OnDevice : u8 { neither = 0, destination = 1, source = 2, both = 3 };

u64 extent(const Transfer &transfer, u64 pitch)
{
    return (transfer.rows - 1) * pitch + transfer.width;
}

// Only mappings that adjoin can be spanned by one range.
Kind classify(u64 address, u64 size, bool written, bool said_device)
{
    require(address + size > address);
    std::optional<Region> region = address_space::find(address);
    if (!region) {
        require(!said_device && cpu_can_read(address, size));
        return Kind::pageable;
    }
    if (region->origin == Origin::multicast)
        fail(CUDA_ERROR_INVALID_VALUE, "only multimem instructions may use a multicast address");
    Kind kind = region->is_host() ? Kind::pinned : Kind::device;
    for (;;) {
        require((written ? region->writers : region->readers) || region->is_host());
        u64 end = region->base + region->size;
        if (end >= address + size)
            return kind;
        require(region->origin == Origin::mapped);
        region = address_space::find(end);
        require(region && region->origin == Origin::mapped);
    }
}

// The source of an asynchronous copy from pageable memory may be reused on return.
void stage(Transfer &transfer)
{
    transfer.staged.resize(transfer.rows * transfer.width);
    for (u64 row = 0; row < transfer.rows; row++)
        std::memcpy(&transfer.staged[row * transfer.width],
                    reinterpret_cast<void *>(transfer.from + row * transfer.from_pitch),
                    transfer.width);
    transfer.from = reinterpret_cast<u64>(transfer.staged.data());
    transfer.from_pitch = transfer.width;
}

// "Ensures that synchronous memory operations initiated on this context will always synchronize."
bool always_waits(Call call, const Stream &stream)
{
    return call == Call::blocking && (stream.context->flags & CU_CTX_SYNC_MEMOPS);
}

// Who waits for what follows "API synchronization behavior" in NVIDIA's manual.
void copy(const Transfer &shape, unsigned on_device, Call call, CUstream handle)
{
    std::shared_ptr<Stream> stream = stream_from(handle);
    if (!shape.width || !shape.rows)
        return;
    auto work = std::make_shared<Work>();
    work->kind = Work::copy;
    Transfer &transfer = work->transfer = shape;
    Kind to = classify(shape.to, extent(shape, shape.to_pitch), true, on_device & destination);
    Kind from = classify(shape.from, extent(shape, shape.from_pitch), false, on_device & source);
    transfer.to_pageable = to == Kind::pageable;
    transfer.from_pageable = from == Kind::pageable;
    transfer.needs_sm = to == Kind::device && from == Kind::device;
    if (stream->capture) {
        if (call == Call::blocking)
            invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        enqueue(*stream, work);
        return;
    }

    bool waits = call == Call::blocking
                     ? !transfer.needs_sm
                     : transfer.to_pageable || (to != Kind::device && from != Kind::device);
    if (always_waits(call, *stream)) {
        waits = true;
    } else if (to == Kind::device && transfer.from_pageable) {
        // Even a blocking copy may return once its source is staged.
        if (waits && settings().torn_copies) {
            wait_for(enqueue(*stream, marker_work()), *stream->context);
            waits = false;
        }
        if (!waits)
            stage(transfer);
    }
    TaskRef task = enqueue(*stream, work);
    if (waits)
        wait_for(task, *stream->context);
}

template <typename To, typename From>
CUresult copy_1d(const char *name, To to, From from, size_t size, OnDevice on_device, Call call,
                 CUstream stream = nullptr)
{
    return api(name, [&] {
        Transfer shape;
        shape.to = (u64)to; // a pointer or a CUdeviceptr
        shape.from = (u64)from;
        shape.width = size;
        copy(shape, on_device, call, stream);
    });
}

u64 corner(CUmemorytype type, const void *host, CUdeviceptr device, u64 x, u64 y, u64 pitch)
{
    require(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE ||
            type == CU_MEMORYTYPE_UNIFIED);
    return (type == CU_MEMORYTYPE_HOST ? reinterpret_cast<u64>(host) : device) + y * pitch + x;
}

void copy_2d(const CUDA_MEMCPY2D *c, Call call, CUstream stream)
{
    require(c);
    for (u64 pitch : {c->dstPitch, c->srcPitch})
        require(pitch <= INT32_MAX && (pitch >= c->WidthInBytes || (c->Height <= 1 && !pitch)));
    Transfer shape;
    shape.to =
        corner(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY, c->dstPitch);
    shape.from =
        corner(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY, c->srcPitch);
    shape.to_pitch = c->dstPitch;
    shape.from_pitch = c->srcPitch;
    shape.width = c->WidthInBytes;
    shape.rows = c->Height;
    copy(shape,
         (c->dstMemoryType == CU_MEMORYTYPE_DEVICE ? destination : neither) |
             (c->srcMemoryType == CU_MEMORYTYPE_DEVICE ? source : neither),
         call, stream);
}

template <typename Element>
CUresult fill(const char *name, u64 address, Element value, size_t count, Call call,
              CUstream handle = nullptr)
{
    return api(name, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        if (!count)
            return;
        require(address % sizeof value == 0 && count <= SIZE_MAX / sizeof value);
        auto work = std::make_shared<Work>();
        work->kind = Work::fill;
        work->value = value * (UINT64_MAX / low_bits(8 * sizeof value));
        work->transfer.to = address;
        work->transfer.width = count * sizeof value;
        work->transfer.needs_sm = true;
        bool pinned = classify(address, work->transfer.width, true, true) == Kind::pinned;
        TaskRef task = enqueue(*stream, work);
        if ((call == Call::blocking && pinned) || always_waits(call, *stream))
            wait_for(task, *stream->context);
    });
}

template <typename Word>
CUresult value_operation(const char *name, Work::Kind kind, CUstream handle, u64 address,
                         Word value, unsigned flags)
{
    return api(name, [&] {
        std::shared_ptr<Stream> stream = stream_from(handle);
        require(address % sizeof value == 0 && flags <= (kind == Work::wait_value ? 3 : 1));
        classify(address, sizeof value, kind == Work::write_value, true);
        auto work = std::make_shared<Work>();
        work->kind = kind;
        work->value = value;
        work->condition = flags;
        work->transfer.to = address;
        work->transfer.width = sizeof value;
        enqueue(*stream, work);
    });
}

// The part of a range that lies in one region, kept alive.
struct Piece {
    u8 *data;
    u64 size;
    std::shared_ptr<Mapping> owner;
};

Piece piece_at(u64 address, u64 size, bool pageable)
{
    if (pageable)
        return {reinterpret_cast<u8 *>(address), size, nullptr};
    std::optional<Region> region = address_space::find(address);
    if (!region)
        fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a stream uses 0x%" PRIx64 ", which has been freed",
             address);
    u64 offset = address - region->base;
    return {region->data + offset, std::min(size, region->size - offset), region->bytes};
}

void fill_piece(const Piece &piece, u64 pattern)
{
    if (pattern == (pattern & 0xff) * (UINT64_MAX / 0xff)) {
        std::memset(piece.data, static_cast<u8>(pattern), piece.size);
        return;
    }
    for (u8 *byte = piece.data; byte < piece.data + piece.size; byte++)
        *byte = pattern >> 8 * (reinterpret_cast<u64>(byte) % 8);
}

} // namespace

namespace gpusim
{

bool cpu_can_read(u64 address, u64 size)
{
    u8 bytes[2];
    iovec local{bytes, sizeof bytes};
    iovec ends[] = {{reinterpret_cast<void *>(address), 1},
                    {reinterpret_cast<void *>(address + size - 1), 1}};
    ssize_t count = process_vm_readv(getpid(), &local, 1, ends, 2, 0);
    // Where the system call is not allowed, the caller is trusted.
    return count == 2 || (count < 0 && errno != EFAULT && address);
}

void run_transfer(const Work &work, u64 begin, u64 end)
{
    const Transfer &transfer = work.transfer;
    for (u64 row = 0; row < transfer.rows; row++) {
        for (u64 at = begin; at < end;) {
            Piece to = piece_at(transfer.to + row * transfer.to_pitch + at, end - at,
                                transfer.to_pageable);
            if (work.kind == Work::fill) {
                fill_piece(to, work.value);
                at += to.size;
            } else {
                Piece from = piece_at(transfer.from + row * transfer.from_pitch + at, to.size,
                                      transfer.from_pageable);
                std::memmove(to.data, from.data, from.size);
                at += from.size;
            }
        }
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

bool run_value_operation(const Work &work, int device)
{
    Piece word = piece_at(work.transfer.to, work.transfer.width, false);
    std::optional<Region> metered;
    if (cost::enabled)
        metered = address_space::find(work.transfer.to);
    if (work.kind == Work::write_value) {
        if (metered)
            cost::stream_writing(device, *metered, word.data, word.size, work.value);
        weak_memory::write(word.data, word.size, work.value);
        return true;
    }
    auto ends_wait = [&](u64 seen) -> bool {
        switch (work.condition) {
        case CU_STREAM_WAIT_VALUE_EQ: return seen == work.value;
        case CU_STREAM_WAIT_VALUE_AND: return seen & work.value;
        case CU_STREAM_WAIT_VALUE_NOR: return ~(seen | work.value) & low_bits(8 * word.size);
        default: return !((seen - work.value) >> (8 * word.size - 1) & 1);
        }
    };
    u64 seen = weak_memory::read(word.data, word.size);
    if (!ends_wait(seen))
        return false;
    if (metered)
        cost::stream_waited(device, *metered, word.data, word.size, seen, ends_wait);
    return true;
}

} // namespace gpusim

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return copy_1d(__func__, to, from, size, neither, Call::blocking);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    return copy_1d(__func__, to, from, size, destination, Call::blocking);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    return copy_1d(__func__, to, from, size, source, Call::blocking);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return copy_1d(__func__, to, from, size, both, Call::blocking);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_1d(__func__, to, from, size, neither, Call::asynchronous, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return copy_1d(__func__, to, from, size, destination, Call::asynchronous, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_1d(__func__, to, from, size, source, Call::asynchronous, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_1d(__func__, to, from, size, both, Call::asynchronous, stream);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *description)
{
    return api(__func__, [&] { copy_2d(description, Call::blocking, nullptr); });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *description, CUstream stream)
{
    return api(__func__, [&] { copy_2d(description, Call::asynchronous, stream); });
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t count)
{
    return fill(__func__, address, value, count, Call::blocking);
}

CUresult cuMemsetD16(CUdeviceptr address, unsigned short value, size_t count)
{
    return fill(__func__, address, value, count, Call::blocking);
}

CUresult cuMemsetD32(CUdeviceptr address, unsigned value, size_t count)
{
    return fill(__func__, address, value, count, Call::blocking);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream)
{
    return fill(__func__, address, value, count, Call::asynchronous, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count, CUstream stream)
{
    return fill(__func__, address, value, count, Call::asynchronous, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream)
{
    return fill(__func__, address, value, count, Call::asynchronous, stream);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                              unsigned flags)
{
    return value_operation(__func__, Work::write_value, stream, address, value, flags);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value,
                              unsigned flags)
{
    return value_operation(__func__, Work::write_value, stream, address, value, flags);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    return value_operation(__func__, Work::wait_value, stream, address, value, flags);
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    return value_operation(__func__, Work::wait_value, stream, address, value, flags);
}

PER_THREAD_TWIN(cuMemcpy, ptds);
PER_THREAD_TWIN(cuMemcpyHtoD, ptds);
PER_THREAD_TWIN(cuMemcpyDtoH, ptds);
PER_THREAD_TWIN(cuMemcpyDtoD, ptds);
PER_THREAD_TWIN(cuMemcpy2D, ptds);
PER_THREAD_TWIN(cuMemsetD8, ptds);
PER_THREAD_TWIN(cuMemsetD16, ptds);
PER_THREAD_TWIN(cuMemsetD32, ptds);
PER_THREAD_TWIN(cuMemcpyAsync, ptsz);
PER_THREAD_TWIN(cuMemcpyHtoDAsync, ptsz);
PER_THREAD_TWIN(cuMemcpyDtoHAsync, ptsz);
PER_THREAD_TWIN(cuMemcpyDtoDAsync, ptsz);
PER_THREAD_TWIN(cuMemcpy2DAsync, ptsz);
PER_THREAD_TWIN(cuMemsetD8Async, ptsz);
PER_THREAD_TWIN(cuMemsetD16Async, ptsz);
PER_THREAD_TWIN(cuMemsetD32Async, ptsz);
PER_THREAD_TWIN(cuStreamWriteValue32, ptsz);
PER_THREAD_TWIN(cuStreamWriteValue64, ptsz);
PER_THREAD_TWIN(cuStreamWaitValue32, ptsz);
PER_THREAD_TWIN(cuStreamWaitValue64, ptsz);
