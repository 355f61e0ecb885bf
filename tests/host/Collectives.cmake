# Each algorithm of the collectives, their traffic, their extensions, UCC and their mistakes.

host_program(more_collectives more_collectives.c)
host_job(more_collectives more_collectives PES 1 2 3 NODES 3+2rr 1+1+1 ENV GSHMEM_GPU=off)
host_job(more_collectives.gpu more_collectives GPU PES 3 PATHS p2p mixed)

# SHMEM_DEBUG names each algorithm as it first runs, which shows that the setting took hold.
function(forced name program algorithms)
  string(REPLACE "," ";" each "${algorithms}")
  list(TRANSFORM each PREPEND "first to use ")
  host_job(forced.${name} ${program} EXPECT_OUTPUT ${each}
    ENV GSHMEM_COLL_ALGORITHMS=${algorithms} SHMEM_DEBUG=1 GSHMEM_GPU=off ${ARGN})
endfunction()

set(moves ARGS team_collectives_move_every_size broadcast_works_in_place
  two_psyncs_alternate_without_a_barrier a_collects_source_may_lie_anywhere_in_its_dest)
set(reduces ARGS every_size_is_right every_pe_and_every_call_gets_the_same_bits)
forced(eager_moves collectives sync=tree,broadcast=eager,collect=eager,alltoall=eager
  ${moves} PES 3 NODES 2+1+2rr)
forced(tree_moves collectives sync=doubling,broadcast=tree,collect=direct,alltoall=direct
  ${moves} PES 2 NODES 1+2+1+1)
forced(ring_moves collectives broadcast=chain,collect=ring ${moves} NODES 3+2+2rr)
forced(eager_reductions reductions reduce=eager,scan=eager ${reduces} PES 3 NODES 2+1+1)
forced(sliced_reductions reductions sync=flat,reduce=slices,scan=slices ${reduces} PES 3)
forced(whole_reductions reductions reduce=whole ${reduces} PES 3)
forced(ring_reductions reductions reduce=ring,scan=slices ${reduces} NODES 3+2+2rr)
forced(eager_more more_collectives scatter=eager,gather=eager,reduce=eager PES 2 NODES 2+1)
forced(direct_more more_collectives scatter=direct,gather=direct,reduce=ring NODES 2+3+2)

function(bad_setting name setting cause)
  host_job(bad_setting.${name} collectives ARGS broadcast_works_in_place LAUNCHERS none
    ENV ${setting} EXPECT_STATUS 1 EXPECT_OUTPUT "^gshmem: PE 0: shmem_init_thread: ${cause}")
endfunction()

bad_setting(algorithm GSHMEM_COLL_ALGORITHMS=reduce=chain "GSHMEM_COLL_ALG.* reduce=eager.whole.slices.ring")
bad_setting(component GSHMEM_COLL=nccl "GSHMEM_COLL=.*builtin or ucc")
bad_setting(ucc_collective GSHMEM_UCC_COLLECTIVES=scan "GSHMEM_UCC_COLLECTIVES=.*fcollect")

add_executable(host_schedules schedules.c "${PROJECT_SOURCE_DIR}/src/team/schedule.c")
target_include_directories(host_schedules PRIVATE "${PROJECT_SOURCE_DIR}/src")
gshmem_warnings(host_schedules)
add_test(NAME host.schedules COMMAND host_schedules)

host_program(traffic traffic.c)
target_link_libraries(host_traffic PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(host_traffic PROPERTIES ENABLE_EXPORTS ON)
host_job(traffic traffic NODES 2+2+2+2+2+2+2+2+2rr)

if(TARGET gshmem_ucc)
  set(ucc ENV GSHMEM_COLL=ucc SHMEM_DEBUG=1 GSHMEM_GPU=off)
  host_job(ucc.moves collectives ${ucc} NODES 2+1 ARGS team_collectives_move_every_size
    a_collects_source_may_lie_anywhere_in_its_dest
    broadcast_works_in_place nobody_leaves_a_barrier_before_all_have_entered
    EXPECT_OUTPUT "takes barrier" "takes broadcast" "takes fcollect" "takes alltoall")
  host_job(ucc.reductions reductions ${ucc} GSHMEM_UCC_COLLECTIVES=reduce,float_reduce
    PES 3 ARGS every_type_and_operation_is_right
    EXPECT_OUTPUT "takes reduce" "takes float_reduce" "declines float_reduce for shmem_longdouble")
  host_job(ucc.threads more_collectives ${ucc} PES 3 EXPECT_OUTPUT "takes barrier"
    ARGS threads_run_collectives_on_their_own_teams_at_once a_timed_sync_gives_up_and_goes_on)
  host_job(ucc.chosen collectives ${ucc} GSHMEM_UCC_COLLECTIVES=Fcollect GSHMEM_UCC_MIN_PES=3
    PES 3 ARGS team_collectives_move_every_size
    EXPECT_OUTPUT "takes fcollect .* team of 3" REJECT_OUTPUT "takes [ab]" "team of 2")
else()
  gshmem_add_skipped_test(host.ucc "no UCC")
endif()

host_program(collective_mistakes collective_mistakes.c)

function(collective_mistake name line)
  host_job(collective_mistake.${name} collective_mistakes ARGS ${name} TIMEOUT 20
    EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE .: shmem_${line}" REJECT_OUTPUT FAILED ${ARGN})
endfunction()

# Either side may be the first to notice.
function(differ name one other)
  collective_mistake(${name}
    ".*: this PE is in (${one}, but PE . is in ${other}|${other}, but PE . is in ${one}). all" ${ARGN})
endfunction()

differ(kinds "a barrier or sync" "a broadcast of 16 bytes with root 0" PES 2 NODES 2+1)
differ(counts "a reduction .sum of int64. of 8 bytes" "a reduction .* of 800000 bytes.*"
  PES 3 NODES 1+2)
differ(operations "a reduction .sum of.*" "a reduction .max of.*")
differ(types "a reduction .sum of int64.*" "a reduction .sum of double.*")
differ(roots "a broadcast .* root 0" "a broadcast .* root 1" PATHS p2p ucx)
differ(long_dests "an fcollect .* dest at globals.0x.*0" "an fcollect .* dest at globals.0x.*8")
differ(short_dests "an fcollect .* dest at .*" "an fcollect .* dest at .*" ENV GSHMEM_CHECK=1)
differ(allocation "a barrier or sync" "an allocation or a free")
differ(set_counts "an fcollect of 8 bytes" "an fcollect of 16 bytes")
collective_mistake(finalize "barrier_all: .* PE 1 is in shmem_finalize" PATHS p2p ucx)
collective_mistake(dirty_psync "barrier: pSync.56. holds -1, .*SHMEM_SYNC_VALUE")
collective_mistake(collect_overruns_dest "long_collect: .*dest" ENV GSHMEM_CHECK=1)
collective_mistake(two_are_absent
  "long_broadcast: waited 2 s .* PEs 1, 3 to arrive in a broadcast of 16 bytes"
  ENV GSHMEM_TIMEOUT=2 PES 4 NODES 2+2)
collective_mistake(groups ".* to arrive in .*PE . waits in .* on another team, active set or pSync"
  ENV GSHMEM_TIMEOUT=2)

host_job(collective_arguments collective_mistakes
  ARGS bad_arguments_return_a_status_and_change_nothing a_team_runs_one_collective_at_a_time
  EXPECT_OUTPUT "long_scatter: root 2 .* use 0 to 1" "long_gather: root -1" "broadcast: root 999"
  "broadcast: dest .* overlap" "long_gather: dest is NULL" "fcollect: source is NULL"
  "long_collect: dest .* stack" "alltoall: the length of dest overflows" "strides are 0 and 1"
  "alltoalls: the length of dest overflows" "alltoalls: dest and source are both"
  "sum_reduce: dest .* overlap" "reduce_scatter: dest .* overlap" "reduce_scatter: .* past the end"
  "avg_reduce: the team is SHMEM_TEAM_INVALID" "team_sync: team 0x12345" "timed: seconds is -1"
  "timed: seconds is nan" "timed sync of this team is unfinished" "another thread is in")
host_job(racing_threads collective_mistakes ARGS of_two_threads_that_race_into_a_team_one_is_refused
  EXPECT_OUTPUT "team_sync: another thread is in")
host_job(team_limit collective_mistakes ARGS teams_run_out_clearly_and_come_back LAUNCHERS none
  TIMEOUT 600 # for ThreadSanitizer
  EXPECT_OUTPUT "split_strided: this job has room for [0-9]+ split teams")
host_job(many_psyncs collective_mistakes ARGS any_number_of_psyncs_work PES 3 PATHS p2p mixed)

# SHMEM_DEBUG keeps one PE off the fast path, which must then send what the others send.
foreach(program IN ITEMS collectives reductions more_collectives)
  gshmem_add_job_test(NAME host.one_general.${program} LABELS host PES 3 ENV GSHMEM_GPU=off
    COMMAND sh -c "[ \$PMIX_RANK != 0 ] || export SHMEM_DEBUG=1 && exec \"\$0\""
    $<TARGET_FILE:host_${program}> EXPECT_OUTPUT "PE 0: debug: .* first to use .*=eager"
    REJECT_OUTPUT "PE [12]: debug")
endforeach()
