#include "gpu/modules.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "gpu/launch.h"
#include "heap/blocks.h"
#include "heap/checks.h"
#include "heap/gpu_segment.h"

_Static_assert(sizeof(union gshmemi_state_copy) == GSHMEMI_STATE_ROOM,
               "the state has outgrown its room in old modules; let a field point to the rest");

#define RECOMPILE "recompile with this library's headers"

enum { LAST_ABI_WITHOUT_INFO = 3 };

struct module {
    struct module *next;
    struct gshmemi_module info;
    void *(*locate)(void);
    void *copy; /* NULL until it holds the state */
    char file[256];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;
static struct gshmemi_state current;
static const struct gshmemi_state no_state;

/* The text lasts until this thread's next call. */
GSH_PRINTF(1) static const char *formatted(const char *format, ...)
{
    static _Thread_local char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

/* Returns NULL if this job can serve a module. Otherwise, words to follow "compiled". */
static const char *objection_to(struct gshmemi_module info)
{
    if (info.abi < GSHMEMI_DEVICE_ABI)
        return formatted("for device ABI %u, but this library has ABI %d; " RECOMPILE, info.abi,
                         GSHMEMI_DEVICE_ABI);
    if (info.abi > GSHMEMI_DEVICE_ABI || info.features > GSHMEMI_DEVICE_FEATURES)
        return formatted("for a newer gshmem (device ABI %u, level %u) than this library (ABI "
                         "%d, level %d); upgrade it, or " RECOMPILE,
                         info.abi, info.features, GSHMEMI_DEVICE_ABI, GSHMEMI_DEVICE_FEATURES);
    if ((info.flags & GSHMEMI_MODULE_CHECKS) && !gsh_blocks_record_all())
        return "with -DGSHMEM_CHECK, and loaded after init; set GSHMEM_CHECK=1, so that "
               "allocations are recorded from the start";
    for (int pe = 0; (info.flags & GSHMEMI_MODULE_P2P_ONLY) && pe < current.n_pes; pe++) {
        enum gsh_gpu_reach reach = gsh_gpu_segment_reach(pe);
        if (reach != GSH_GPU_ATOMICS)
            return formatted(
                "with GSHMEM_P2P_ONLY, but this GPU has no %s PE %d; compile without it",
                reach == GSH_GPU_UNREACHABLE ? "peer access to" : "native atomics on", pe);
    }
    return NULL;
}

/* Modules that register themselves. All of these need the lock. */

/* Prints why, and returns whether it did. */
static bool report_refusal(const char *call, const struct module *module)
{
    const char *objection = objection_to(module->info);
    if (objection)
        gsh_error_warn(call, "the CUDA code in %s was compiled %s", module->file, objection);
    return objection != NULL;
}

static int check_registered(const char *call)
{
    for (const struct module *module = modules; module && current.n_pes > 0; module = module->next)
        if (!module->copy && report_refusal(call, module))
            return GSHMEM_ERR_INVALID;
    return 0;
}

static void fill_new_copies(void)
{
    for (struct module *module = modules; module && current.n_pes > 0; module = module->next) {
        if (module->copy || objection_to(module->info))
            continue;
        module->copy = gsh_gpu->call_in_context(module->locate);
        if (module->copy)
            gsh_gpu->copy(module->copy, &current, sizeof current);
    }
}

/* Under -rdc a module shares its copy with the files that it is linked with. So one that was served
 * may have filled it, and may do so later. */
static void clear_refused_copies(void)
{
    for (struct module *module = modules; module; module = module->next) {
        bool shares = module->info.abi == GSHMEMI_DEVICE_ABI &&
                      (module->info.flags & GSHMEMI_MODULE_RELOCATABLE);
        void *copy =
            shares && objection_to(module->info) ? gsh_gpu->call_in_context(module->locate) : NULL;
        if (copy)
            gsh_gpu->copy(copy, &no_state, sizeof no_state);
    }
}

void gshmemi_register_module(const struct gshmemi_module *module, void *(*locate)(void))
{
    struct module *entry = gsh_xmalloc(sizeof *entry);
    *entry = (struct module){.info = *module, .locate = locate};
    /* Before the lock: dladdr takes the loader's, which another constructor may be holding. */
    Dl_info place;
    bool is_named = dladdr((void *)locate, &place) && place.dli_fname && place.dli_fname[0];
    snprintf(entry->file, sizeof entry->file, "%s", is_named ? place.dli_fname : "this program");
    if (module->abi == GSHMEMI_DEVICE_ABI && (module->flags & GSHMEMI_MODULE_CHECKS))
        gsh_blocks_record_all();

    gsh_lock(&lock);
    entry->next = modules;
    modules = entry;
    if (current.n_pes > 0) {
        /* Its kernels may be launched before any call can fail, and they cannot say why they do. */
        report_refusal(NULL, entry);
        fill_new_copies();
        clear_refused_copies();
    }
    gsh_unlock(&lock);
}

void gshmemi_add_module(int abi, void *(*locate)(void), int p2p_only, int checking)
{
    (void)p2p_only, (void)checking;
    struct gshmemi_module info = {sizeof info,
                                  (uint32_t)gsh_min((size_t)abi, LAST_ABI_WITHOUT_INFO), 0, 0};
    gshmemi_register_module(&info, locate);
}

void gshmemi_remove_module(void *(*locate)(void))
{
    gsh_lock(&lock);
    for (struct module **link = &modules, *module; (module = *link); link = &module->next) {
        if (module->locate == locate) {
            *link = module->next;
            free(module);
            break;
        }
    }
    gsh_unlock(&lock);
}

/* Modules that the driver loaded, whose variables are found by name; see device/symbols.cuh. */

static bool has_symbol(struct CUmod_st *module, const char *name)
{
    void *address;
    size_t bytes;
    return !gsh_gpu->find_symbol(module, name, &address, &bytes);
}

static struct gshmemi_module info_of(struct CUmod_st *module)
{
    struct gshmemi_module info = {.abi = LAST_ABI_WITHOUT_INFO};
    void *address;
    size_t bytes;
    if (!gsh_gpu->find_symbol(module, "gshmemi_module_info", &address, &bytes))
        gsh_gpu->copy(&info, address, gsh_min(bytes, sizeof info));
    if (info.abi != GSHMEMI_DEVICE_ABI || !(info.flags & GSHMEMI_MODULE_RELOCATABLE))
        return info;

    if (has_symbol(module, "gshmemi_module_is_p2p_only"))
        info.flags |= GSHMEMI_MODULE_P2P_ONLY;
    if (has_symbol(module, "gshmemi_module_checks"))
        info.flags |= GSHMEMI_MODULE_CHECKS;
    for (;; info.features++) {
        char mark[64];
        snprintf(mark, sizeof mark, "gshmemi_module_has_level_%u", info.features + 1);
        if (!has_symbol(module, mark))
            return info;
    }
}

int gsh_modules_init(const char *call, struct CUmod_st *module)
{
    int status = gsh_stream_check_gpu(call);
    if (status == 0)
        status = gsh_check_local(call, "module", module);
    if (status != 0)
        return status;

    void *copy;
    size_t bytes;
    const char *failure = gsh_gpu->find_symbol(module, "gshmemi_module_state", &copy, &bytes);
    if (failure)
        return gsh_error(GSHMEM_ERR_INVALID, call,
                         "the module has no state to set: %s; does its source include gshmem.h, "
                         "of device ABI %d?",
                         failure, GSHMEMI_DEVICE_ABI);
    const char *objection = objection_to(info_of(module));
    if (!objection && bytes != GSHMEMI_STATE_ROOM)
        objection = "in part for another device ABI; " RECOMPILE;
    if (objection)
        return gsh_error(GSHMEM_ERR_INVALID, call, "the module was compiled %s", objection);
    gsh_gpu->copy(copy, &current, sizeof current);
    return 0;
}

static void fill_library_copy(const char *call)
{
    void *copy;
    size_t bytes;
    const char *failure = gsh_gpu->find_symbol(NULL, "gshmemi_module_state", &copy, &bytes);
    if (failure)
        gsh_error_fatal(call, "cannot prepare the library's kernels: %s", failure);
    gsh_gpu->copy(copy, &current, sizeof current);
}

void gsh_modules_set_state(const char *call, const struct gshmemi_state *state)
{
    gsh_lock(&lock);
    if (state) {
        current = *state;
        current.bytes = sizeof current;
        current.features = GSHMEMI_DEVICE_FEATURES;
    }
    /* At finalize too, which may be the first call since a library was loaded. */
    gsh_error_require(check_registered(call));
    if (!state)
        current = no_state;
    fill_library_copy(call);
    for (struct module *module = modules; module; module = module->next) {
        if (module->copy)
            gsh_gpu->copy(module->copy, &current, sizeof current);
        module->copy = NULL;
    }
    fill_new_copies();
    gsh_unlock(&lock);
}

bool gsh_modules_exist(void)
{
    gsh_lock(&lock);
    bool exist = modules != NULL;
    gsh_unlock(&lock);
    return exist;
}

void gsh_modules_retry(const char *call)
{
    gsh_lock(&lock);
    gsh_error_require(check_registered(call));
    fill_new_copies();
    gsh_unlock(&lock);
}

int gshmemi_check_gpu(const char *call)
{
    int status = gsh_stream_check_gpu(call);
    gsh_lock(&lock);
    if (status == 0)
        status = check_registered(call);
    gsh_unlock(&lock);
    return status;
}

int gshmemi_refuse(int status, const char *call, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return gsh_error(status, call, "%s", cause);
}
