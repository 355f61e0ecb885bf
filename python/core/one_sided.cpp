/* Put, get, signals and atomics. Values travel as their bits. */
#include <cstring>
#include <string>

#include <nanobind/stl/string.h>

#include "calls.h"

template <class Blocking, class Enqueued, class... Arguments>
static void call_or_enqueue(Blocking blocking, Enqueued enqueued, intptr_t form,
                            Arguments... arguments)
{
    call([&] {
        if (form == BLOCKING)
            blocking(arguments...);
        else
            enqueued(arguments..., stream_of(form));
    });
}
#define TWO_FORMS(routine) routine, routine##_on_stream

template <class To, class From>
static To bits_as(From value)
{
    To result{};
    memcpy(&result, &value, sizeof(To) < sizeof value ? sizeof(To) : sizeof value);
    return result;
}

/* Float is the floating-point type of T's width. Only an addition needs to know that. */
template <class T, class Float>
static uint64_t fetch(const std::string &op, T *word, T value, T expected, int pe)
{
    T old = 0;
    call([&] {
        old = op == "add"            ? gshmem_atomic_fetch_add(word, value, pe)
              : op == "and"          ? gshmem_atomic_fetch_and(word, value, pe)
              : op == "or"           ? gshmem_atomic_fetch_or(word, value, pe)
              : op == "xor"          ? gshmem_atomic_fetch_xor(word, value, pe)
              : op == "swap"         ? gshmem_atomic_swap(word, value, pe)
              : op == "compare_swap" ? gshmem_atomic_compare_swap(word, expected, value, pe)
              : op == "fetch"
                  ? gshmem_atomic_fetch(word, pe)
                  : bits_as<T>(gshmem_atomic_fetch_add((Float *)word, bits_as<Float>(value), pe));
    });
    return old;
}

#define UPDATE(type, op, T)                                                                        \
    call_or_enqueue(TWO_FORMS(gshmem_##type##_atomic_##op), form, at<T>(word), bits_as<T>(value),  \
                    pe)

static void update(const std::string &op, Address word, int width, uint64_t value, int pe,
                   intptr_t form)
{
    if (op == "add")
        width == 4 ? UPDATE(uint32, add, uint32_t) : UPDATE(uint64, add, uint64_t);
    else if (op == "set")
        width == 4 ? UPDATE(uint32, set, uint32_t) : UPDATE(uint64, set, uint64_t);
    else
        width == 4 ? UPDATE(float, add, float) : UPDATE(double, add, double);
}

void bind_one_sided(nb::module_ &module)
{
    module.def("put", [](Address dest, Address source, size_t bytes, int pe, intptr_t form) {
        call_or_enqueue(TWO_FORMS(gshmem_putmem), form, at(dest), at(source), bytes, pe);
    });
    module.def("get", [](Address dest, Address source, size_t bytes, int pe, intptr_t form) {
        call_or_enqueue(TWO_FORMS(gshmem_getmem), form, at(dest), at(source), bytes, pe);
    });
    module.def("put_signal", [](Address dest, Address source, size_t bytes, Address signal,
                                uint64_t value, bool adds, int pe, intptr_t form) {
        call_or_enqueue(TWO_FORMS(gshmem_putmem_signal), form, at(dest), at(source), bytes,
                        at<uint64_t>(signal), value, adds ? GSHMEM_SIGNAL_ADD : GSHMEM_SIGNAL_SET,
                        pe);
    });
    module.def("signal_wait", [](Address signal, int cmp, uint64_t value, intptr_t form) {
        call_or_enqueue(TWO_FORMS(gshmem_signal_wait_until), form, at<uint64_t>(signal), cmp,
                        value);
    });
    module.def("signal_wait_timed", [](Address signal, int cmp, uint64_t value, double seconds) {
        int status = 0;
        call([&] {
            status = gshmem_signal_wait_until_timed(at<uint64_t>(signal), cmp, value, seconds);
        });
        return status == 0;
    });
    module.def("atomic_fetch", [](const std::string &op, Address word, int width, uint64_t value,
                                  uint64_t expected, int pe) {
        return width == 4 ? fetch<uint32_t, float>(op, at<uint32_t>(word), (uint32_t)value,
                                                   (uint32_t)expected, pe)
                          : fetch<uint64_t, double>(op, at<uint64_t>(word), value, expected, pe);
    });
    module.def("atomic_update", update);
    module.def("fence", [] { call(gshmem_fence); });
    module.def("quiet", [](intptr_t form) { call_or_enqueue(TWO_FORMS(gshmem_quiet), form); });
    module.def("barrier_all",
               [](intptr_t form) { call_or_enqueue(TWO_FORMS(gshmem_barrier_all), form); });
}
