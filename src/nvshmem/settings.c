#include "nvshmem/settings.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/settings.h"
#include "heap/segments.h"

/* These give the text for gshmem's setting, or NULL to leave it unset. A text that they do not know
 * passes, so that the setting's parser reports it. */

static const char *same(const char *text)
{
    return text;
}

static const char *opposite(const char *text)
{
    bool on;
    return !gsh_settings_parse_flag(text, &on) ? text : on ? "off" : NULL;
}

static const char *unless_off(const char *text)
{
    bool on;
    return gsh_settings_parse_flag(text, &on) && !on ? NULL : text;
}

static const char *if_verbose(const char *level)
{
    return strcasecmp(level, "INFO") == 0 || strcasecmp(level, "TRACE") == 0 ? level : NULL;
}

static const struct variable {
    const char *name;
    const char *ours; /* NULL where gshmem does what it asks for in any case */
    const char *(*translate)(const char *text);
} honoured[] = {
    {"NVSHMEM_VERSION", "SHMEM_VERSION", unless_off},
    {"NVSHMEM_INFO", "SHMEM_INFO", unless_off},
    {"NVSHMEM_DEBUG", "SHMEM_DEBUG", if_verbose},
    {"NVSHMEM_DISABLE_P2P", "GSHMEM_P2P", opposite},
    {"NVSHMEM_DISABLE_NVLS", "GSHMEM_MULTICAST", opposite},
    {"NVSHMEM_DISABLE_MNNVL", "GSHMEM_FABRIC", opposite},
    {"NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME", "GSHMEM_ID_INTERFACE", same},
    {"NVSHMEM_ENABLE_ERROR_CHECKS", "GSHMEM_CHECK", unless_off},
    /* These ask for room, and the heap and the teams grow on demand. */
    {"NVSHMEM_SYMMETRIC_SIZE", NULL, NULL},
    {"NVSHMEM_MAX_MEMORY_PER_GPU", NULL, NULL},
    {"NVSHMEM_MAX_TEAMS", NULL, NULL},
    {"NVSHMEM_BOOTSTRAP", NULL, NULL},
    {"NVSHMEM_BOOTSTRAP_PMI", NULL, NULL},
    {"NVSHMEM_DISABLE_NCCL", NULL, NULL},
    {"NVSHMEM_ENABLE_NIC_PE_MAPPING", NULL, NULL},
};

static const char *stand_in(const char *ours, const char **name)
{
    for (const struct variable *each = honoured; each < honoured + GSH_COUNT_OF(honoured); each++) {
        const char *text = getenv(each->name);
        if (each->ours && strcmp(each->ours, ours) == 0 && text && *text) {
            *name = each->name;
            return each->translate(text);
        }
    }
    return NULL;
}

void gsh_nvshmem_use_settings(void)
{
    gsh_settings_set_stand_in(stand_in);
}

bool gsh_nvshmem_bootstraps_by_mpi(void)
{
    const char *way = getenv("NVSHMEM_BOOTSTRAP");
    return way && strcasecmp(way, "MPI") == 0;
}

/* A value with a slash is a path for a build, such as NVSHMEM_HOME. */
static bool has_no_effect(const char *entry, size_t length)
{
    if (strncmp(entry, "NVSHMEM_", strlen("NVSHMEM_")) != 0 || strchr(entry, '/'))
        return false;
    for (size_t i = 0; i < GSH_COUNT_OF(honoured); i++)
        if (strlen(honoured[i].name) == length && strncmp(entry, honoured[i].name, length) == 0)
            return false;
    return true;
}

void gsh_nvshmem_warn_of_settings(void)
{
    static bool warned;
    char list[600] = "";
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = strcspn(*entry, "="), used = strlen(list);
        if (has_no_effect(*entry, length))
            snprintf(list + used, sizeof list - used, "%s%.*s", used ? ", " : "", (int)length,
                     *entry);
    }
    if (*list && !warned && gsh_symmetric.me == 0)
        gsh_error_warn(NULL, "this is gshmem, not NVSHMEM, and it ignores %s%s", list,
                       strstr(list, "_HCA_") ? "; UCX_NET_DEVICES chooses the cards" : "");
    warned |= *list != '\0';
}
