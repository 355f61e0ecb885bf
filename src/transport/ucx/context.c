/* UCP's context: the settings that gshmem gives it, the devices that it finds, and its log. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <ucs/debug/log_def.h>

#include "transport/ucx/module.h"

_Thread_local bool gsh_ucx_is_trying;
atomic_bool gsh_ucx_has_refused;

static atomic_bool is_open, is_muted;

static bool is_at_least(unsigned wanted_minor)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    return major > 1 || minor >= wanted_minor;
}

/* Returns whether the setting now has that value: the user's own wins, and UCX may not know it.
 * `prefix` is that of the table which has the name, if that is a transport's or a driver's own. */
static bool set_default(ucp_config_t *config, const char *prefix, const char *name,
                        const char *value)
{
    char variable[64];
    snprintf(variable, sizeof variable, "UCX_%s%s", prefix, name);
    const char *given = getenv(variable);
    if (given)
        return strcmp(given, value) == 0;
    /* From 1.17 the key has the prefix; earlier releases refuse it. */
    const char *key = is_at_least(17) ? variable + strlen("UCX_") : name;
    return ucp_config_modify(config, key, value) == UCS_OK;
}

static void set_number(ucp_config_t *config, const char *prefix, const char *name, size_t number)
{
    char value[24];
    snprintf(value, sizeof value, "%zu", number);
    set_default(config, prefix, name, value);
}

/* Verbs hides registered pages from a forked child, which then crashes on the program's globals.
 * From Linux 5.12 there is no need, as fork copies pinned pages at once. */
static bool is_fork_safe(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.12") >= 0;
}

/* A fence must order each endpoint by itself, without waiting. UCX's does so from 1.19 on request,
 * and before that with its older protocols, which keep to one lane but cannot move GPU memory. */
static bool choose_fence(ucp_config_t *config, bool must_move_gpu_memory)
{
    if (is_at_least(19))
        return set_default(config, "", "PROTO_ENABLE", "y") &&
               set_default(config, "", "FENCE_MODE", "ep_based");
    return set_default(config, "", "PROTO_ENABLE", must_move_gpu_memory ? "y" : "n") &&
           !must_move_gpu_memory && set_default(config, "", "MAX_RMA_RAILS", "1") &&
           !getenv("UCX_FENCE_MODE");
}

static void set_up_for_rdma(ucp_config_t *config, const struct gsh_network_options *options)
{
    gsh_ucx.devices.fences = choose_fence(config, options->must_move_gpu_memory);
    /* UCX would do with messages what no card can, and for GPU memory make CUDA calls to do so. */
    gsh_ucx.devices.never_emulates =
        is_at_least(21) && set_default(config, "", "PROTO_EMULATION_ENABLE", "n");
    /* By default each worker pins 74 MiB of buffers for messages, which are few beside RMA. */
    set_default(config, "", "IB_RX_QUEUE_LEN", "256");
    set_default(config, "", "IB_RX_BUFS_GROW", "128");
    set_default(config, "", "IB_TX_BUFS_GROW", "64");
    if (options->cached_bytes != SIZE_MAX)
        set_number(config, is_at_least(15) ? "" : "IB_", "RCACHE_MAX_SIZE", options->cached_bytes);
}

/* Old releases may pick a bridge such as docker0, which later ones pass over by themselves. The
 * list also has devices that UCX_TLS or UCX may not want, which is no cause for a warning. */
static void choose_devices(ucp_config_t *config, const struct gsh_network_options *options)
{
    if (options->devices && (options->is_rdma || !is_at_least(17)) &&
        set_default(config, "", "NET_DEVICES", options->devices))
        set_default(config, "", "WARN_INVALID_CONFIG", "n");
}

static bool is_false_alarm(const char *warning)
{
    /* Our settings for transports that are not in use. A user's variables draw another warning. */
    if (strstr(warning, "invalid configuration"))
        return true;
    if (strstr(warning, "ibv_fork_init") || strstr(warning, "data corruption might occur"))
        return is_fork_safe();
    /* Older releases lose the request of a transfer that they refuse. */
    return strstr(warning, "not returned to mpool") && gsh_ucx_has_refused;
}

static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component, (void)arguments;
    if (level == UCS_LOG_LEVEL_FATAL)
        return UCS_LOG_FUNC_RC_CONTINUE;
    if (is_muted || (gsh_ucx_is_trying && level <= UCS_LOG_LEVEL_WARN))
        return UCS_LOG_FUNC_RC_STOP;
    if (is_open && level == UCS_LOG_LEVEL_ERROR)
        gsh_ucx.host->logged_error(strstr(format, "Failed to allocate memory pool") != NULL);
    return level == UCS_LOG_LEVEL_WARN && is_false_alarm(format) ? UCS_LOG_FUNC_RC_STOP
                                                                 : UCS_LOG_FUNC_RC_CONTINUE;
}

static void append(char *list, size_t room, const char *before, const char *name, const char *after)
{
    size_t used = strlen(list);
    snprintf(list + used, room - used, "%s%s%s", used ? before : "", name, after);
}

/* `name` is a transport and a device, as in tcp/eth0 or rc_verbs/mlx5_0:1. */
static void note_device(struct gsh_devices *devices, const char *name)
{
    bool is_tcp = strncmp(name, "tcp/", 4) == 0, is_rdma = !is_tcp && strchr(name, ':');
    if (is_tcp || is_rdma)
        append(devices->names, sizeof devices->names, ", ", name, "");
    devices->tcp += is_tcp;
    if (!is_rdma)
        return;
    devices->is_one_sided |= strncmp(name, "ud_", 3) != 0;
    char card[80];
    snprintf(card, sizeof card, "%s,", strchr(name, '/') + 1);
    if (!strstr(devices->cards, card)) {
        append(devices->cards, sizeof devices->cards, "", card, "");
        devices->rdma++;
    }
}

/* UCP lists its devices only in text, in lines such as "resource 0 : ... tcp/eth0". */
static void find_devices(struct gsh_devices *devices)
{
    ucp_context_attr_t found = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    gsh_ucx_require("ucp_context_query", ucp_context_query(gsh_ucx.context, &found));
    devices->handle_gpu_memory = found.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    char *text, *rest;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    if (!stream)
        return;
    ucp_context_print_info(gsh_ucx.context, stream);
    fclose(stream);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (strstr(line, " resource ") && strchr(strrchr(line, ' '), '/'))
            note_device(devices, strrchr(line, ' ') + 1);
    free(text);
}

void gsh_ucx_open(const struct gsh_transport_host *host, const struct gsh_network_options *options)
{
    /* The handler stays for good, since another user of UCX may push its own on top. */
    if (!gsh_ucx.host)
        ucs_log_push_handler(on_log);
    gsh_ucx = (struct gsh_ucx){.host = host};
    is_open = true;
    ucp_config_t *config;
    gsh_ucx_require("ucp_config_read", ucp_config_read(NULL, NULL, &config));
    choose_devices(config, options);
    if (is_fork_safe())
        set_default(config, "IB_", "FORK_INIT", "n");
    /* By default, UCX makes a system call for every 8 KiB over TCP. */
    size_t segment_bytes = 4 * (sizeof(struct gsh_packet_header) + GSH_PACKET_BYTES);
    set_number(config, "TCP_", "TX_SEG_SIZE", segment_bytes);
    set_number(config, "TCP_", "RX_SEG_SIZE", segment_bytes);
    if (options->is_rdma)
        set_up_for_rdma(config, options);
    if (is_at_least(22)) /* which spreads a node's PEs over cards that are equally good */
        set_number(config, "", "NODE_LOCAL_ID", (size_t)options->node_rank);
    uint64_t atomics = options->atomics ? UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 : 0;
    ucp_params_t wanted = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_REQUEST_SIZE |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_EPS | UCP_PARAM_FIELD_ESTIMATED_NUM_PPN |
                      UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP | atomics,
        .request_size = sizeof(struct gsh_ucx_request),
        .mt_workers_shared = 1,
        .estimated_num_eps = (size_t)options->n_pes,
        .estimated_num_ppn = (size_t)options->node_pes};
    gsh_ucx_require("ucp_init", ucp_init(&wanted, config, &gsh_ucx.context));
    ucp_config_release(config);
    find_devices(&gsh_ucx.devices);
    /* In Debian's 1.13 the fetching ones give wrong results. 1.22 is known to be right. */
    gsh_ucx.devices.has_bitwise = is_at_least(22);
    gsh_ucx.devices.fences &= gsh_ucx.devices.is_one_sided;
}

void gsh_ucx_close(void)
{
    is_open = false;
    ucp_cleanup(gsh_ucx.context);
}

void gsh_ucx_mute_log(void)
{
    is_muted = true;
}
