/* Something takes hold of a global before init, and must still have the
 * real one afterwards. Peers may map the globals only if they moved before that.
 *   TEST_WHEN  main, constructor, or library: in the constructor of one that starts before gshmem
 *   TEST_HOW   pin, sleep, remap (the page is replaced), close (all but the standard descriptors)
 * Built with LIBRARY, it is not linked with gshmem, and loads that file after taking hold. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "holders.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))
#ifdef LIBRARY
#define CALL(name) ((__typeof__(&(name)))dlsym(dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL), #name))
#else
#define CALL(name) name
#endif

#include <shmem.h>

enum { SKIPPED = 77, LARGEST_PAGE = 65536 };

static _Alignas(LARGEST_PAGE) char page[LARGEST_PAGE];
static int word;
static struct pin pin;
static pthread_t sleeper;

static void fail(const char *check)
{
    (void)fprintf(stderr, "FAILED: %s\n", check);
    _Exit(1);
}

static bool is(const char *variable, const char *value)
{
    const char *given = getenv(variable);
    return given && strcmp(given, value) == 0;
}

static void hold_if(const char *now)
{
    if (!is("TEST_WHEN", now))
        return;
    page[0] = 'o';
    if (is("TEST_HOW", "pin") && !pin_open(&pin, page)) {
        puts("skipped: io_uring is not allowed");
        exit(SKIPPED);
    }
    if (is("TEST_HOW", "sleep"))
        sleeper = sleeper_start(&word);
    if (is("TEST_HOW", "remap"))
        CHECK(mmap(page, sizeof page, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
    for (int fd = STDERR_FILENO + 1; is("TEST_HOW", "close") && fd < 256; fd++)
        close(fd);
}

void hold_in_library(void);
void hold_in_library(void)
{
    hold_if("library");
}

__attribute__((constructor(101))) static void hold_in_constructor(void)
{
    hold_if("constructor");
}

int main(void)
{
    hold_if("main");
    CALL(shmem_init)();
    const int other = 1 - CALL(shmem_my_pe)();
    CHECK((CALL(shmem_ptr)(page, other) != NULL) == is("TEST_MAPPED", "1"));
    CALL(shmem_char_p)(page, 'n', other);
    CALL(shmem_barrier_all)();
    CHECK(page[0] == 'n');
    CHECK(!is("TEST_HOW", "pin") || pin_read(&pin) == 'n');
    CHECK(!is("TEST_HOW", "sleep") || sleeper_wake(sleeper, &word));
    CALL(shmem_finalize)();
    return 0;
}
