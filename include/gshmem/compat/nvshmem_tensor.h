/* The views that NVSHMEM's tile calls take: an address, a shape and strides, in elements. */
#ifndef GSHMEM_COMPAT_NVSHMEM_TENSOR_H
#define GSHMEM_COMPAT_NVSHMEM_TENSOR_H

#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#include <cuda_runtime.h>

#if !defined(GSHMEM_HEADER_WARNINGS) && !defined(__CUDACC_RTC__)
#pragma GCC system_header
#endif
#include <gshmem/hide_macros.h>

/* An extent or a stride that is known at compile time. */
template <int Value>
struct ConstInt : cuda::std::integral_constant<int, Value> {
};

namespace nvshmemx
{

template <class... Extents>
using shape = cuda::std::tuple<Extents...>;
template <class... Steps>
using stride = cuda::std::tuple<Steps...>;

template <class... Extents>
__host__ __device__ constexpr shape<Extents...> make_shape(const Extents &...extents)
{
    return shape<Extents...>(extents...);
}

template <class... Steps>
__host__ __device__ constexpr stride<Steps...> make_stride(const Steps &...steps)
{
    return stride<Steps...>(steps...);
}

template <class Shape, class Stride>
class Layout
{
    Shape extents;
    Stride steps;

public:
    __host__ __device__ constexpr Layout(const Shape &of = {}, const Stride &apart = {})
        : extents(of), steps(apart)
    {
    }
    __host__ __device__ constexpr Shape shape() const { return extents; }
    __host__ __device__ constexpr Stride stride() const { return steps; }
};

template <class Shape, class Stride>
__host__ __device__ constexpr Layout<Shape, Stride> make_layout(const Shape &extents,
                                                                const Stride &steps)
{
    return {extents, steps};
}

template <class T, class Arrangement>
class Tensor
{
    T *first;
    Arrangement arrangement;

public:
    using value_type = T;
    using layout_type = Arrangement;

    __host__ __device__ constexpr Tensor(T *at, Arrangement as) : first(at), arrangement(as) {}
    __host__ __device__ constexpr Tensor(Arrangement as) : Tensor(nullptr, as) {}
    __host__ __device__ constexpr T *data() const { return first; }
    __host__ __device__ constexpr Arrangement layout() const { return arrangement; }
    __host__ __device__ constexpr auto shape() const { return arrangement.shape(); }
    __host__ __device__ constexpr auto stride() const { return arrangement.stride(); }
};

/* NVSHMEM names its algorithms after NVLink SHARP. They say who moves the data. */
enum tile_coll_algo_t {
    NVLS_ONE_SHOT_PUSH_NBI,
    NVLS_ONE_SHOT_PULL_NBI,
    NVLS_TWO_SHOT_PUSH_NBI,
    NVLS_TWO_SHOT_PULL_NBI
};

enum tile_algo_t { PEER_PUSH_NBI = 0, PEER_PULL_NBI = 0, REMOTE_PUSH_NBI = 1, REMOTE_PULL_NBI = 1 };

} // namespace nvshmemx

#include <gshmem/restore_macros.h>

#endif
