/* Collectives, messages and their requests. */
#include <array>
#include <dlfcn.h>
#include <tuple>

#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "calls.h"

/* Defines a collective whose arguments after the buffers and their length are so many ints. */
template <class... Ints, class Blocking, class Started, class Enqueued>
static void define(nb::module_ &module, const char *name, Blocking blocking, Started started,
                   Enqueued enqueued)
{
    module.def(name, [=](Address team, Address dest, Address source, size_t length, Ints... ints,
                         intptr_t form, double timeout) {
        return call_form(blocking, started, enqueued, form, timeout, team_of(team), at(dest),
                         at(source), length, ints...);
    });
}

/* There are hundreds of typed routines, which differ only in their buffers' types. */
template <class... Arguments>
static void call_by_name(const char *name, Arguments... arguments)
{
    static void *library = dlopen("libgshmem.so.0", RTLD_NOW | RTLD_NOLOAD);
    auto routine = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
    if (!routine)
        throw nb::value_error("symmetric=True does not have this type or operation");
    call([&] { routine(arguments...); });
}

static void symmetric(const char *name, Address team, Address dest, Address source, size_t length,
                      int root, bool has_root, intptr_t form)
{
    auto with = [&](auto... last) {
        call_by_name(name, team_of(team), at(dest), at(source), length, last...);
    };
    if (has_root)
        form == BLOCKING ? with(root) : with(root, stream_of(form));
    else
        form == BLOCKING ? with() : with(stream_of(form));
}

using Messages = std::vector<std::tuple<Address, size_t, int>>;

static std::vector<gshmem_message_t> messages_of(const Messages &given)
{
    std::vector<gshmem_message_t> messages;
    for (auto [buffer, bytes, pe] : given)
        messages.push_back({at(buffer), bytes, pe});
    return messages;
}

void bind_collectives(nb::module_ &module)
{
    define<int>(module, "broadcast", FORMS(gshmem_any_broadcast));
    define<int>(module, "scatter", FORMS(gshmem_any_scatter));
    define<int>(module, "gather", FORMS(gshmem_any_gather));
    define<>(module, "fcollect", FORMS(gshmem_any_fcollect));
    define<>(module, "alltoall", FORMS(gshmem_any_alltoall));
    define<int, int>(module, "reduce", FORMS(gshmem_any_reduce));
    define<int, int>(module, "reduce_scatter", FORMS(gshmem_any_reduce_scatter));
    module.def("symmetric", symmetric);
    module.def("sync", [](Address team, intptr_t form, double timeout) {
        return call_form(FORMS(gshmem_team_sync), form, timeout, team_of(team));
    });
    /* Each side is a buffer, its counts and its offsets. */
    using Side = std::array<Address, 3>;
    module.def("alltoallv", [](Address team, Side dest, Side source, size_t size, intptr_t form,
                               double timeout) {
        return call_form(FORMS(gshmem_any_alltoallv), form, timeout, team_of(team), at(dest[0]),
                         at<size_t>(dest[1]), at<size_t>(dest[2]), at(source[0]),
                         at<size_t>(source[1]), at<size_t>(source[2]), size);
    });
    module.def("exchange",
               [](const Messages &sends, const Messages &receives, intptr_t form, double timeout) {
                   auto out = messages_of(sends), in = messages_of(receives);
                   return call_form(FORMS(gshmem_exchange), form, timeout, out.data(), out.size(),
                                    in.data(), in.size());
               });

    /* A request is a list of one handle, which becomes 0 once the library has freed it. */
    module.def("complete", [](const nb::list &cell, bool waits, double timeout) {
        auto *request = at<gshmem_req_handle>(nb::cast<Address>(cell[0]));
        try {
            call([&] { (waits ? gshmem_req_wait : gshmem_req_test)(&request); }, timeout);
        } catch (...) {
            cell[0] = (Address)request;
            throw;
        }
        cell[0] = (Address)request;
    });
}
