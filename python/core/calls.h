/* How the binding calls the library: without the GIL, and with its errors as exceptions. */
#ifndef GSH_PYTHON_CALLS_H
#define GSH_PYTHON_CALLS_H

#include <gshmem.h>
#include <nanobind/nanobind.h>

namespace nb = nanobind;

/* Python holds addresses and handles as integers. */
using Address = uintptr_t;

template <class T = void>
T *at(Address address)
{
    return reinterpret_cast<T *>(address);
}

inline gshmem_team_t team_of(Address handle)
{
    return at<gshmem_team_handle>(handle);
}

/* A call's `form` is one of these, or else a stream. */
enum : intptr_t { BLOCKING = -1, REQUEST = -2 };

inline CUstream_st *stream_of(intptr_t form)
{
    return at<CUstream_st>((Address)form);
}

/* Lives for one call of the library, with the GIL at both ends. */
class Call
{
    bool has_timeout;

public:
    explicit Call(double timeout);
    Call(const Call &) = delete;
    Call &operator=(const Call &) = delete;
    ~Call();
    static void raise_error();
    /* Around taking the GIL back, which would kill the thread once the interpreter ends. */
    static void begin_return();
    static void end_return();
};

/* A timeout of 0 leaves the thread's. */
template <class Body>
void call(Body body, double timeout = 0)
{
    Call scope(timeout);
    {
        nb::gil_scoped_release released;
        body();
        Call::begin_return();
    }
    Call::end_return();
    Call::raise_error();
}

/* Calls one of a routine's three forms. Returns the request, or 0. */
template <class Blocking, class Started, class Enqueued, class... Arguments>
Address call_form(Blocking blocking, Started started, Enqueued enqueued, intptr_t form,
                  double timeout, Arguments... arguments)
{
    gshmem_req_t request = GSHMEM_REQ_INVALID;
    call(
        [&] {
            if (form == BLOCKING)
                blocking(arguments...);
            else if (form == REQUEST)
                started(arguments..., &request);
            else
                enqueued(arguments..., stream_of(form));
        },
        timeout);
    return (Address)request;
}
#define FORMS(routine) routine, routine##_nb, routine##_on_stream

void bind_job(nb::module_ &module);
void bind_memory(nb::module_ &module);
void bind_one_sided(nb::module_ &module);
void bind_collectives(nb::module_ &module);

#endif
