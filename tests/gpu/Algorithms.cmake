# The algorithms of collectives, chosen and forced.

gpu_program(algorithms)
if(TARGET gpu_algorithms)
  target_link_libraries(gpu_algorithms PRIVATE ${CMAKE_DL_LIBS})
endif()

set(bits sums_are_in_rank_order_whatever_the_length_and_position)
set(exact exact_sums_are_right_whatever_the_length_and_position)
gpu_job(algorithms.bits algorithms ARGS ${bits} PES 3 ENV SHMEM_DEBUG=1
  EXPECT_OUTPUT "first to use reduce=ll")
simulated_job(algorithms.bits algorithms ARGS ${bits} PES 6 PROFILES hostile SEEDS 2)
simulated_job(algorithms.multicast algorithms ARGS ${exact} PES 3
  ENV GPUSIM_MULTICAST=1 GSHMEM_MULTICAST=float SHMEM_DEBUG=1
  EXPECT_OUTPUT "first to use reduce=multicast")
gpu_job(algorithms.reuse algorithms PES 3 ARGS
  an_ll_flag_from_2_to_the_31_calls_ago_is_not_taken_for_new
  a_new_team_takes_nothing_from_the_last_in_its_workspace)
foreach(multicast IN ITEMS on off)
  gpu_job(algorithms.roots_source.${multicast} algorithms PES 3 ENV GSHMEM_MULTICAST=${multicast}
    ARGS only_the_roots_source_matters_to_a_broadcast)
endforeach()
gpu_job(algorithms.one_member algorithms LAUNCHERS none
  ARGS one_member_fills_host_memory_before_the_stream_goes_on)
set(overlap ARGS a_collects_source_may_lie_anywhere_in_its_dest)
gpu_job(algorithms.overlap algorithms ${overlap} PES 3 PATHS p2p ucx)
gpu_job(algorithms.overlap algorithms ${overlap} LAUNCHERS none)
gpu_job(algorithms.pools algorithms ARGS teams_beyond_the_pools_still_work)
# With one hardware queue or no free SM, the second kernel would never start.
simulated_job(algorithms.full_gpu algorithms ENV GPUSIM_ONE_QUEUE=0 GPUSIM_FREE_SM=1
  GPUSIM_BLOCKING_CALLS=0 ARGS two_teams_may_fill_the_gpu_in_opposite_orders
  grids_run_one_block_at_a_time_if_they_must)
simulated_job(algorithms.one_launch algorithms PATHS p2p ucx
  ARGS a_long_call_is_one_launch_for_active_sets_and_across_nodes)
gpu_job(mistake.lengths_differ algorithms ARGS lengths_differ TIMEOUT 30 EXPECT_STATUS nonzero
  EXPECT_OUTPUT "gshmem_int_sum_reduce.* expects (8|70000) bytes, but PE [01] sends (70000|8)")
gpu_job(mistake.memories_differ algorithms ARGS memories_differ TIMEOUT 30 EXPECT_STATUS nonzero
  EXPECT_OUTPUT "gshmem_int_broadcast.* all members must pass the same arrays")

# Short calls of every kind then take the algorithms of long ones, from streams and kernels at once.
function(forced_on_gpu name algorithms)
  simulated_job(forced.${name} collectives ARGS every_kind_of_call_from_streams_and_kernels_at_once
    ${ARGN} ENV GSHMEM_COLL_ALGORITHMS=${algorithms} SHMEM_DEBUG=1 GPUSIM_MULTICAST=1)
endfunction()

forced_on_gpu(two_shot
  broadcast=two_shot,collect=direct,alltoall=direct,scatter=direct,gather=direct,reduce=Two-Shot,scan=two_shot
  dependent_collectives_follow_each_other_at_once
  PES 3 EXPECT_OUTPUT broadcast=two_shot reduce=two_shot scan=two_shot collect=direct
  REJECT_OUTPUT "=ll")
forced_on_gpu(multicast broadcast=multicast,collect=multicast,reduce=multicast PES 4
  EXPECT_OUTPUT broadcast=multicast collect=multicast reduce=multicast alltoall=ll)
forced_on_gpu(across_nodes broadcast=scatter_allgather,reduce=two_shot PES 3 PATHS ucx
  EXPECT_OUTPUT broadcast=scatter_allgather reduce=two_shot REJECT_OUTPUT "=knomial")
forced_on_gpu(scatter_allgather broadcast=scatter_allgather PES 5
  EXPECT_OUTPUT broadcast=scatter_allgather)

gpu_job(nodes_of_three collectives NODES 3+3 ARGS ${across_nodes})
gpu_job(nodes_of_three.flags algorithms NODES 3+3 ARGS only_rails_cross_the_network
  ENV GPUSIM_PEER_ATOMICS=1)
