/* A library that registers as the device headers of another age do: of ABI 3, or with NEWER of the
 * next level. */
#include <gshmem/abi/module.h>
#include <stdlib.h>

static void *locate(void)
{
    abort(); /* a module that is refused must get no state */
}

__attribute__((constructor)) static void on_load(void)
{
#ifdef NEWER
    struct gshmemi_module info = {sizeof info, GSHMEMI_DEVICE_ABI, GSHMEMI_DEVICE_FEATURES + 1, 0};
    gshmemi_register_module(&info, locate);
#else
    gshmemi_add_module(3, locate, 0, 0);
#endif
}

__attribute__((destructor)) static void on_unload(void)
{
    gshmemi_remove_module(locate);
}
