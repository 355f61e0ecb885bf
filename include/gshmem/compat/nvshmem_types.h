/* NVSHMEM's constants and types, with its numbers and layouts. Include nvshmem.h instead. */
#ifndef GSHMEM_COMPAT_NVSHMEM_TYPES_H
#define GSHMEM_COMPAT_NVSHMEM_TYPES_H

#include <gshmem/common.h>

/* The release of NVSHMEM whose API this is, for programs that test for features. */
#define NVSHMEM_VENDOR_MAJOR_VERSION 3
#define NVSHMEM_VENDOR_MINOR_VERSION 9
#define NVSHMEM_VENDOR_PATCH_VERSION 1
#define NVSHMEM_VENDOR_PACKAGE_VERSION 0
#define NVSHMEM_VENDOR_VERSION 30901
#define NVSHMEM_VENDOR_STRING GSHMEM_VENDOR_STRING ", with the API of NVSHMEM v3.9.1"
#define NVSHMEM_MAJOR_VERSION GSHMEM_MAJOR_VERSION
#define NVSHMEM_MINOR_VERSION GSHMEM_MINOR_VERSION
#define NVSHMEM_MAX_NAME_LEN GSHMEM_MAX_NAME_LEN

typedef enum {
    NVSHMEM_CMP_EQ,
    NVSHMEM_CMP_NE,
    NVSHMEM_CMP_GT,
    NVSHMEM_CMP_LE,
    NVSHMEM_CMP_LT,
    NVSHMEM_CMP_GE,
    NVSHMEM_CMP_SENTINEL = 0x7fffffff
} nvshmemx_cmp_type_t;

typedef enum {
    NVSHMEM_SIGNAL_SET = GSHMEM_SIGNAL_SET,
    NVSHMEM_SIGNAL_ADD = GSHMEM_SIGNAL_ADD
} nvshmemx_signal_op_t;

typedef enum {
    NVSHMEM_THREAD_SINGLE = GSHMEM_THREAD_SINGLE,
    NVSHMEM_THREAD_FUNNELED = GSHMEM_THREAD_FUNNELED,
    NVSHMEM_THREAD_SERIALIZED = GSHMEM_THREAD_SERIALIZED,
    NVSHMEM_THREAD_MULTIPLE = GSHMEM_THREAD_MULTIPLE
} nvshmemx_thread_support_t;

enum nvshmemx_status {
    NVSHMEMX_SUCCESS,
    NVSHMEMX_ERROR_INVALID_VALUE,
    NVSHMEMX_ERROR_OUT_OF_MEMORY,
    NVSHMEMX_ERROR_NOT_SUPPORTED,
    NVSHMEMX_ERROR_SYMMETRY,
    NVSHMEMX_ERROR_GPU_NOT_SELECTED,
    NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED,
    NVSHMEMX_ERROR_INTERNAL
};

typedef enum {
    NVSHMEM_PE_INVALID = -1,
    NVSHMEMX_PE_ANY = 1 << 15,
    NVSHMEMX_PE_ALL = NVSHMEMX_PE_ANY
} nvshmem_pe_index_t;

/* Starting. */

typedef enum {
    NVSHMEM_STATUS_NOT_INITIALIZED,
    NVSHMEM_STATUS_IS_BOOTSTRAPPED,
    NVSHMEM_STATUS_IS_INITIALIZED,
    NVSHMEM_STATUS_LIMITED_MPG,
    NVSHMEM_STATUS_FULL_MPG,
    NVSHMEM_STATUS_INVALID = 0x7fffffff
} nvshmemx_init_status_t;

enum {
    NVSHMEMX_INIT_THREAD_PES = 1,
    NVSHMEMX_INIT_WITH_MPI_COMM = 2,
    NVSHMEMX_INIT_WITH_SHMEM = 4,
    NVSHMEMX_INIT_WITH_UNIQUEID = 8
};

/* Some programs send only `internal`, so that holds all of the id. */
typedef struct {
    int version;
    char internal[124];
} nvshmemx_uniqueid_t;

typedef struct {
    int version;
    nvshmemx_uniqueid_t *id;
    int myrank, nranks;
} nvshmemx_uniqueid_args_t;

typedef struct {
    int version;
    nvshmemx_uniqueid_args_t uid_args;
    int cuda_device_id;
    char content[92];
} nvshmemx_init_args_t;

/* Programs often leave all but one field uninitialised. */
typedef struct {
    int version;
    void *mpi_comm;
    nvshmemx_init_args_t args;
} nvshmemx_init_attr_t;

#define GSHMEMI_NV_VERSION(number, type) (((number) << 16) + (int)sizeof(type))
/* clang-format off */
#define NVSHMEMX_UNIQUEID_INITIALIZER {GSHMEMI_NV_VERSION(1, nvshmemx_uniqueid_t), {0}}
#define NVSHMEMX_UNIQUEID_ARGS_INITIALIZER \
    {GSHMEMI_NV_VERSION(1, nvshmemx_uniqueid_args_t), NULL, -1, -1}
#define NVSHMEMX_INIT_ARGS_INITIALIZER \
    {GSHMEMI_NV_VERSION(2, nvshmemx_init_args_t), NVSHMEMX_UNIQUEID_ARGS_INITIALIZER, -1, {0}}
#define NVSHMEMX_INIT_ATTR_INITIALIZER \
    {GSHMEMI_NV_VERSION(2, nvshmemx_init_attr_t), NULL, NVSHMEMX_INIT_ARGS_INITIALIZER}
/* clang-format on */

/* Teams. */

typedef int32_t nvshmem_team_t;
typedef nvshmem_team_t nvshmemx_team_t;
typedef enum {
    NVSHMEM_TEAM_INVALID = -1,
    NVSHMEM_TEAM_WORLD,
    NVSHMEM_TEAM_SHARED,
    NVSHMEMX_TEAM_NODE,
    NVSHMEMX_TEAM_SAME_MYPE_NODE,
    NVSHMEM_TEAM_WORLD_INDEX = NVSHMEM_TEAM_WORLD,
    NVSHMEM_TEAM_SHARED_INDEX = NVSHMEM_TEAM_SHARED,
    NVSHMEM_TEAM_MC_SHARED = NVSHMEM_TEAM_SHARED
} nvshmem_team_id_t;

typedef uint64_t nvshmemx_team_uniqueid_t;
typedef struct {
    int version;
    int num_contexts;
    nvshmemx_team_uniqueid_t uniqueid;
    char padding[48];
} nvshmem_team_config_t;

#define NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS 1L
#define NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID 2L
/* clang-format off */
#define NVSHMEM_TEAM_CONFIG_INITIALIZER \
    {GSHMEMI_NV_VERSION(2, nvshmem_team_config_t), -1, ~0ull, {0}}
/* clang-format on */

/* Hints. */

typedef int nvshmemx_qp_handle_t;
typedef enum {
    NVSHMEMX_QP_HOST,
    NVSHMEMX_QP_DEFAULT,
    NVSHMEMX_QP_ANY = 0x7fffffff,
    NVSHMEMX_QP_ALL = NVSHMEMX_QP_ANY
} nvshmemx_qp_handle_index_t;

typedef enum {
    NVSHMEMX_SMEM_RECOMMENDED,
    NVSHMEMX_SMEM_MINIMUM,
    NVSHMEMX_SMEM_BARRIERS_ONLY
} nvshmemx_smem_amount_t;

typedef uint64_t nvshmemx_region_handle_t;
typedef enum { NVSHMEMX_REGION_HINT_NONE, NVSHMEMX_REGION_HINT_BATCH_RMA } nvshmemx_region_hint_t;
typedef struct {
    uint32_t hints;
    char reserved[60];
} nvshmemx_region_attrs_t;
/* clang-format off */
#define NVSHMEMX_REGION_ATTRS_INITIALIZER {NVSHMEMX_REGION_HINT_NONE, {0}}
/* clang-format on */

/* What CUlibrary points to. */
struct CUlib_st;

#endif
