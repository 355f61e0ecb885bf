/* The kernels behind collectives on streams, and behind the host's reductions of GPU memory.
 * A small call is one launch of one block. A large one is a launch for each stage, so that only one
 * block ever waits for other PEs and the whole GPU moves the data. */
#ifndef GSH_KERNELS_RUN_COLLECTIVE_CUH
#define GSH_KERNELS_RUN_COLLECTIVE_CUH

#include <gshmem/device/coll/reduce.cuh>

#include "any_accumulator.cuh"
#include "commands.h"
#include "grid_scope.cuh"

GSHMEMI_BEGIN

GSHMEMI_INLINE group begin_collective(const gsh_collective_command &command)
{
    group members = {command.call,         command.start,        command.stride,
                     command.size,         command.me,           command.near_bits,
                     command.in_node != 0, command.is_team != 0, command.psync};
    if (command.checked_as && command.first_stage == 0)
        compare_calls<block_scope>(members, command.checked_as, command.checked_bytes,
                                   command.root);
    return members;
}

GSHMEMI_END

extern "C" __global__ void gshmemi_collective(gsh_collective_command command)
{
    using namespace gshmemi;
    group members = begin_collective(command);
    stages part = {command.first_stage, command.last_stage};
    gsh_pattern pattern = command.pattern;
    if (pattern == GSH_SYNC || pattern == GSH_BARRIER)
        meet<block_scope>(members, pattern == GSH_BARRIER);
    else if (pattern == GSH_COLLECT)
        concatenate<block_scope, grid_scope>(members, command.dest, command.source, command.bytes,
                                             part);
    else if (pattern == GSH_ALLTOALLS)
        transpose<block_scope, grid_scope>(
            members, command.dest, command.source, command.dest_stride * command.bytes,
            command.source_stride * command.bytes, command.count, command.bytes, part);
    else
        deliver<block_scope, grid_scope>(members,
                                         {command.dest, command.source, command.bytes,
                                          pattern == GSH_GATHER ? everyone : command.root,
                                          pattern == GSH_GATHER ? command.root : everyone,
                                          pattern == GSH_ALLTOALL || pattern == GSH_SCATTER},
                                         part);
}

extern "C" __global__ void gshmemi_reduce(gsh_collective_command command)
{
    using namespace gshmemi;
    group members = begin_collective(command);
    reduction kind = command.pattern == GSH_REDUCE           ? to_all
                     : command.pattern == GSH_INCLUSIVE_SCAN ? inclusive_scan
                     : command.pattern == GSH_EXCLUSIVE_SCAN ? exclusive_scan
                                                             : to_owners;
    combine<block_scope, grid_scope>(members,
                                     whole_fold(members, kind, command.op == GSH_avg, command.dest,
                                                command.source, command.bytes),
                                     any_accumulator{command.op, command.representation, {}},
                                     {command.first_stage, command.last_stage});
}

#endif
