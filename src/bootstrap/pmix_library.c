#include "bootstrap/pmix_library.h"

#include <dlfcn.h>

#include "base/error.h"

struct gsh_pmix gsh_pmix;

static void *required(const char *call, void *found)
{
    if (!found)
        gsh_error_fatal(call,
                        "a launcher has started this process, but PMIx cannot be loaded: %s; put "
                        "the folder of the launcher's libpmix.so.2 in LD_LIBRARY_PATH",
                        dlerror());
    return found;
}

void gsh_pmix_load(const char *call)
{
    /* Global, since the plug-ins of older releases do not link it. */
    void *library = required(call, dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL));
#define RESOLVE(name) *(void **)&gsh_pmix.name = required(call, dlsym(library, #name));
    GSH_PMIX_FUNCTIONS(RESOLVE)
}
