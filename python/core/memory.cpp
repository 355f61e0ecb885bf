/* The heaps, and DLPack in both directions. */
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#include "calls.h"

/* Another library's array, which this keeps alive. */
struct Buffer {
    nb::ndarray<nb::ro> array;
};

static bool is_contiguous(const nb::ndarray<nb::ro> &array)
{
    int64_t stride = 1;
    for (size_t axis = array.ndim(); array.size() > 0 && axis-- > 0;) {
        if (array.shape(axis) > 1 && array.stride(axis) != stride)
            return false;
        stride *= (int64_t)array.shape(axis);
    }
    return true;
}

static Buffer borrow(nb::handle given, bool writes)
{
    nb::ndarray<> writable;
    Buffer buffer;
    if (nb::try_cast(given, writable, false))
        buffer.array = nb::ndarray<nb::ro>(writable);
    else if (!nb::try_cast(given, buffer.array, false))
        nb::raise_type_error("expected an array with DLPack or the buffer protocol, and without "
                             "requires_grad; got %s",
                             nb::inst_name(given).c_str());
    else if (writes)
        throw nb::value_error("the array is read-only");
    if (!is_contiguous(buffer.array))
        throw nb::value_error("the array is not contiguous in C order; pass a copy that is");
    return buffer;
}

static auto lend(Address address, const std::vector<size_t> &shape, uint8_t code, uint8_t bits,
                 int gpu, nb::handle owner)
{
    return nb::ndarray<nb::array_api>(
        at(address), shape.size(), shape.data(), owner, nullptr, {code, bits, 1},
        gpu < 0 ? nb::device::cpu::value : nb::device::cuda::value, gpu < 0 ? 0 : gpu);
}

void bind_memory(nb::module_ &module)
{
    nb::class_<Buffer>(module, "Buffer")
        .def_prop_ro("address", [](const Buffer &self) { return (Address)self.array.data(); })
        .def_prop_ro("nbytes", [](const Buffer &self) { return self.array.nbytes(); })
        .def_prop_ro(
            "is_on_host",
            [](const Buffer &self) { return self.array.device_type() == nb::device::cpu::value; })
        .def_prop_ro("code", [](const Buffer &self) { return self.array.dtype().code; })
        .def_prop_ro("bits", [](const Buffer &self) { return self.array.dtype().bits; });
    module.def("borrow", borrow);
    module.def("lend", lend, nb::rv_policy::reference);
    module.def("allocate", [](size_t bytes, bool on_gpu, bool zeroed) {
        void *block = nullptr;
        call([&] {
            block = !on_gpu  ? gshmem_host_calloc(1, bytes)
                    : zeroed ? gshmem_calloc(1, bytes)
                             : gshmem_malloc(bytes);
        });
        return (Address)block;
    });
    module.def("free", [](Address block) { call([&] { gshmem_free(at(block)); }); });
    module.def("ptr", [](Address address, int pe) {
        void *view = nullptr;
        call([&] { view = gshmem_ptr(at(address), pe); });
        return (Address)view;
    });
    module.def("gpu_ordinal", gshmem_gpu_ordinal);
}
