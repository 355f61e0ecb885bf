#include "base/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

/* At load time, since the library's own path may be relative and the program may change folder. */
__attribute__((constructor)) static void find_folder(void)
{
    Dl_info library;
    if (dladdr(folder, &library) && realpath(library.dli_fname, folder))
        strrchr(folder, '/')[1] = '\0';
    else
        folder[0] = '\0';
}

enum { PATH_BYTES = PATH_MAX + 64 };

/* For the static library, which has no folder: the first on the program's library path that has the
 * module. Leaves `path` alone if there is none. */
static void search_library_path(const char *name, char path[PATH_BYTES])
{
    void *program = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size, *folders = NULL;
    if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 && (folders = malloc(size.dls_size)))
        *folders = size;
    bool is_listed = folders && dlinfo(program, RTLD_DI_SERINFO, folders) == 0;
    for (unsigned i = 0; is_listed && i < size.dls_cnt && access(path, F_OK) != 0; i++) {
        char candidate[PATH_BYTES];
        const Dl_serpath *each = folders->dls_serpath;
        snprintf(candidate, sizeof candidate, "%s/gshmem/%s.so", each[i].dls_name, name);
        if (access(candidate, F_OK) == 0)
            memcpy(path, candidate, PATH_BYTES);
    }
    free(folders);
    dlclose(program);
}

const void *gsh_module_load(const char *name, const char *symbol)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%sgshmem/%s.so", folder, name);
    if (access(path, F_OK) != 0)
        search_library_path(name, path);

    /* Each module brings UCX, which must not take over the program's signal handlers unless the
     * user asks for that. */
    static const char signals[] = "UCX_ERROR_SIGNALS";
    bool ours = !getenv(signals);
    setenv(signals, "", 0);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (ours)
        unsetenv(signals);
    return library ? dlsym(library, symbol) : NULL;
}
