/* The module: errors, interrupts, starting and ending a job, and teams. */
#include <atomic>
#include <cstring>
#include <pthread.h>
#include <unistd.h>
#include <utility>

#include <nanobind/stl/vector.h>

#include "calls.h"

static int calls_under_way; /* under the GIL */
static std::atomic<int> returning;
static std::atomic<bool> cancelling, interpreter_ends;
static unsigned long main_thread;
static thread_local double own_timeout;
static thread_local bool in_handler, handler_aborts;

/* Only the main thread runs Python's signal handlers. What one raises waits for raise_error. */
static int is_interrupted()
{
    if (cancelling || PyThread_get_thread_ident() != main_thread)
        return cancelling;
    nb::gil_scoped_acquire held;
    in_handler = true;
    bool has_raised = PyErr_CheckSignals() != 0;
    in_handler = false;
    return std::exchange(handler_aborts, false) || has_raised;
}

Call::Call(double timeout) : has_timeout(timeout > 0)
{
    calls_under_way++;
    if (has_timeout)
        gshmem_set_timeout(timeout);
    gshmem_last_error();
}

Call::~Call()
{
    calls_under_way--;
    if (has_timeout)
        gshmem_set_timeout(own_timeout);
}

void Call::raise_error()
{
    int status = gshmem_last_error();
    if (PyErr_Occurred())
        throw nb::python_error();
    if (status == 0)
        return;
    nb::object error =
        nb::module_::import_("gshmem._errors").attr("error_for")(status, gshmem_error_message());
    PyErr_SetObject(error.type().ptr(), error.ptr());
    throw nb::python_error();
}

void Call::begin_return()
{
    returning++;
    if (!interpreter_ends || PyThread_get_thread_ident() == main_thread)
        return;
    returning--;
    for (;;)
        pause();
}

void Call::end_return()
{
    returning--;
}

static void let_others_run()
{
    nb::gil_scoped_release released;
    usleep(1000);
}

/* Makes other threads' calls give up, which fails the job, and waits until they have. */
static void cancel_calls()
{
    cancelling = true;
    while (calls_under_way > 0 && !interpreter_ends)
        let_others_run();
    cancelling = false;
}

/* From now on, other threads' calls never return. */
static void hold_other_threads()
{
    interpreter_ends = true;
    while (returning > 0)
        let_others_run();
}

struct Allgather {
    nb::callable function;
    size_t ranks;
};

/* The exception of a failed callback stays set, for raise_error. */
static int allgather(const void *mine, void *all, size_t bytes, void *argument)
{
    auto *gather = static_cast<Allgather *>(argument);
    nb::gil_scoped_acquire held;
    try {
        nb::bytes joined(gather->function(nb::bytes(mine, bytes)));
        if (joined.size() != bytes * gather->ranks)
            return 1;
        memcpy(all, joined.data(), joined.size());
        return 0;
    } catch (nb::python_error &error) {
        error.restore();
        return 1;
    }
}

template <class Routine, class... Arguments>
static auto result_of(Routine routine, Arguments... arguments)
{
    decltype(routine(arguments...)) result{};
    call([&] { result = routine(arguments...); });
    return result;
}

static void bind_teams(nb::module_ &module)
{
    module.def("team_my_pe",
               [](Address team) { return result_of(gshmem_team_my_pe, team_of(team)); });
    module.def("team_n_pes",
               [](Address team) { return result_of(gshmem_team_n_pes, team_of(team)); });
    module.def("team_translate_pe", [](Address from, int pe, Address to) {
        return result_of(gshmem_team_translate_pe, team_of(from), pe, team_of(to));
    });
    module.def("team_create", [](const std::vector<int> &pes, double timeout) {
        gshmem_team_t team = GSHMEM_TEAM_INVALID;
        call([&] { gshmem_team_create(pes.data(), (int)pes.size(), &team); }, timeout);
        return (Address)team;
    });
    module.def("team_destroy",
               [](Address team) { call([&] { gshmem_team_destroy(team_of(team)); }); });
}

void bind_job(nb::module_ &module)
{
    module.def("init", [] { call(gshmem_init); });
    module.def("init_with_allgather", [](int rank, int size, const nb::callable &function) {
        Allgather gather = {function, (size_t)size};
        call([&] { gshmem_init_with_allgather(rank, size, allgather, &gather); });
    });
    module.def("finalize", [] { call(gshmem_finalize); });
    module.def("abort", [] { call(gshmem_abort); });
    /* A signal handler cannot end the job under the call that it has interrupted. */
    module.def("fail_interrupted_call", [] { return handler_aborts = in_handler; });
    module.def("cancel_calls", cancel_calls);
    module.def("hold_other_threads", hold_other_threads);
    module.def("keep_heaps", gshmem_keep_heaps);
    module.def("job_status", gshmem_job_status);
    module.def("is_initialized", [] {
        int initialized = 0;
        gshmem_query_initialized(&initialized);
        return initialized != 0;
    });
    module.def("has_gpu", [] { return result_of(gshmem_has_gpu) != 0; });
    module.def("set_timeout", [](double seconds) {
        call([&] { gshmem_set_timeout(seconds); });
        own_timeout = seconds;
    });
    module.def("module_init",
               [](Address loaded) { call([&] { gshmem_module_init(at<CUmod_st>(loaded)); }); });
    bind_teams(module);
}

NB_MODULE(_core, module)
{
    main_thread = nb::cast<unsigned long>(
        nb::module_::import_("threading").attr("main_thread")().attr("ident"));
    /* In a forked child, the thread that forked is the main one, and the only one. */
    pthread_atfork(nullptr, nullptr, [] {
        main_thread = PyThread_get_thread_ident();
        calls_under_way = returning = 0;
    });
    gshmem_return_errors(is_interrupted);
    nb::set_leak_warnings(false); /* buffers of unfinished requests are kept on purpose */
    module.attr("RELEASE") = GSHMEM_RELEASE;
    bind_job(module);
    bind_memory(module);
    bind_one_sided(module);
    bind_collectives(module);
}
