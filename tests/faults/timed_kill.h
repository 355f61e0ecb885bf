#ifndef GSH_TESTS_FAULTS_TIMED_KILL_H
#define GSH_TESTS_FAULTS_TIMED_KILL_H

#include <signal.h>
#include <stdbool.h>
#include <time.h>

/* Has the kernel kill this process, whatever it is doing then. */
static inline bool kill_after(long microseconds)
{
    timer_t timer;
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {
        .it_value = {microseconds / 1000000, microseconds % 1000000 * 1000 + 1}};
    return timer_create(CLOCK_MONOTONIC, &death, &timer) == 0 &&
           timer_settime(timer, 0, &delay, NULL) == 0;
}

#endif
