// A test program is a file of TEST(name) blocks; this header supplies main. Each test runs in a
// process of its own, so it may choose settings before its first CUDA call, and may fault.
#pragma once

#include "clang_gaps.h"

#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Test {
    const char *name;
    void (*run)();
    Test *later = nullptr;

    static inline Test *first;
    static inline Test **last = &first;

    Test(const char *title, void (*body)()) : name(title), run(body)
    {
        *last = this;
        last = &later;
    }
};

#define TEST(name)                                                                                 \
    static void name();                                                                            \
    static Test test_##name(#name, name);                                                          \
    static void name()

#define CHECK(condition) check_equal(__LINE__, #condition, static_cast<bool>(condition), true)
#define CHECK_EQ(actual, expected)                                                                 \
    check_equal(__LINE__, #actual, static_cast<long double>(actual),                               \
                static_cast<long double>(expected))
#define OK(call) CHECK_EQ(call, 0)

inline void check_equal(int line, const char *text, long double actual, long double expected)
{
    if (actual == expected)
        return;
    std::fflush(stdout);
    std::fprintf(stderr, "line %d: %s is %.21Lg, expected %.21Lg\n", line, text, actual, expected);
    std::_Exit(1);
}

inline void set(const char *name, const char *value)
{
    setenv(name, value, 1);
}

template <typename Body>
pid_t spawn(Body body)
{
    std::fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        body();
        std::exit(0);
    }
    return child;
}

// The exit status, or 128 plus the signal.
inline int status_of(pid_t child)
{
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Runs `body` in a new process, which must print `text` and end with `status`.
template <typename Body>
void expect_output(const char *text, Body body, int status = 0)
{
    FILE *log = std::tmpfile();
    CHECK(log);
    int actual = status_of(spawn([&] {
        dup2(fileno(log), STDOUT_FILENO);
        dup2(fileno(log), STDERR_FILENO);
        body();
    }));
    char output[4096] = {};
    CHECK(pread(fileno(log), output, sizeof output - 1, 0) >= 0);
    std::fclose(log);
    if (actual != status || !std::strstr(output, text))
        std::fprintf(stderr, "expected '%s' in:\n%s\n", text, output);
    CHECK_EQ(actual, status);
    CHECK(std::strstr(output, text));
}

// Zeroed memory that both sides can use.
template <typename T>
T *pinned(size_t count = 1)
{
    void *memory = nullptr;
    OK(cudaMallocHost(&memory, count * sizeof(T)));
    return static_cast<T *>(std::memset(memory, 0, count * sizeof(T)));
}

template <typename T>
T *on_device(size_t count = 1)
{
    T *memory = nullptr;
    OK(cudaMalloc(&memory, count * sizeof(T)));
    OK(cudaMemset(memory, 0, count * sizeof(T)));
    OK(cudaDeviceSynchronize());
    return memory;
}

template <typename T>
T fetch(const T *device)
{
    T value{};
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

inline void finish()
{
    OK(cudaGetLastError());
    OK(cudaDeviceSynchronize());
}

int main(int argc, char **argv) // NOLINT(misc-definitions-in-headers): one file per program
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    int ran = 0;
    int failed = 0;
    for (const Test *test = Test::first; test; test = test->later) {
        if (argc > 1 && std::strcmp(argv[1], test->name) != 0)
            continue;
        int status = status_of(spawn([&] {
            alarm(60); // a hang fails its test, not the whole program
            test->run();
        }));
        std::printf("%s %s\n", status ? "FAILED" : "ok", test->name);
        ran++;
        failed += status != 0;
    }
    return ran == 0 || failed > 0;
}
