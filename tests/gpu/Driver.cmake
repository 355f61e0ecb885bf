# How the library gets on with the CUDA driver. These programs have no kernels of their own.

function(driver_program name)
  if(GSHMEM_HAVE_CUDA)
    add_executable(gpu_${name} ${name}.c)
    target_link_libraries(gpu_${name} PRIVATE gshmem::gshmem Threads::Threads ${CMAKE_DL_LIBS})
    target_include_directories(gpu_${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_definitions(gpu_${name} PRIVATE _GNU_SOURCE)
    gshmem_warnings(gpu_${name})
  endif()
endfunction()

driver_program(driver_calls)
simulated_job(driver_calls driver_calls PATHS p2p ucx)

driver_program(habits)
set(habits a_memset_before_attaching_is_done a_memset_is_done_before_a_barrier
  copies_are_done_before_a_collective memops_stay_synchronous_under_new_flags
  a_capture_survives_allocation a_free_in_a_capture_waits_for_other_streams
  init_follows_a_reset)
gpu_job(habits habits ARGS ${habits} PATHS p2p ucx REJECT_OUTPUT gshmem:)
simulated_job(habits habits ARGS ${habits} PROFILES hostile SEEDS 2 REJECT_OUTPUT gshmem:)
set(alone LAUNCHERS none TIMEOUT 30)
gpu_job(habits.reset_first habits ARGS the_first_init_follows_a_reset)
gpu_job(habits.flags habits ARGS the_flags_are_left_alone ${alone} ENV GSHMEM_SYNC_MEMOPS=0)
gpu_job(habits.reset_too_early habits ARGS reset_before_finalize ${alone} EXPECT_STATUS 1
  EXPECT_OUTPUT "^gshmem: .*cudaDeviceReset only after finalize" REJECT_OUTPUT faulted)
simulated_job(habits.full_device habits ARGS a_full_device_can_free ${alone} ENV GPUSIM_MEMORY=64M)
simulated_job(habits.fault habits ARGS free_after_a_fault ${alone} EXPECT_STATUS 1
  EXPECT_OUTPUT "^gshmem: PE 0: .*a kernel may have faulted")
simulated_job(habits.no_fault habits ARGS a_capture_survives_allocation ${alone} EXPECT_STATUS 1
  ENV GPUSIM_FAIL=cuMemFree EXPECT_OUTPUT "^gshmem: PE 0: gshmem_realloc: .*cuMemFree failed"
  REJECT_OUTPUT faulted)
set(remedy "^gshmem: .*one process for each GPU")
simulated_job(habits.second_gpu habits ARGS init_for_a_second_gpu ${alone} EXPECT_OUTPUT ${remedy})
simulated_job(habits.two_ranks habits ARGS two_threads_join_as_two_ranks ${alone}
  ENV GSHMEM_ID_INTERFACE=lo EXPECT_STATUS 1 EXPECT_OUTPUT ${remedy})

# Other processes on a real GPU would change its free memory.
driver_program(release)
set(returns freed_memory_returns a_block_between_others_returns a_smaller_block_returns_the_rest
  small_blocks_do_not_churn holes_are_filled_again)
simulated_job(release release ARGS ${returns} PES 3 REJECT_OUTPUT gshmem:)
simulated_job(release release ARGS holes_are_filled_again PATHS ucx PROFILES hostile SEEDS 2
  REJECT_OUTPUT gshmem:)
simulated_job(release.off release ARGS nothing_returns ENV GSHMEM_GPU_RELEASE=off)
simulated_job(release.refused release ARGS a_refused_block_keeps_nothing ENV GPUSIM_MEMORY=256M
  EXPECT_OUTPUT "cannot hold")
simulated_job(release.unbound release ARGS a_hole_that_cannot_be_bound_is_refused
  ENV GPUSIM_FAIL=cuMulticastBindAddr:4 EXPECT_OUTPUT "cannot hold .*cuMulticastBindAddr")

driver_program(stream_order)
set(orders two_streams_take_turns the_first_stream_may_be_gone per_thread_streams_share_a_handle
  an_active_set_is_ordered_too graphs_take_their_turn_when_launched
  the_branches_of_a_graph_take_turns)
gpu_job(stream_order stream_order ARGS ${orders} PES 3 PATHS p2p ucx TIMEOUT 60)
simulated_job(stream_order stream_order ARGS ${orders} PROFILES hostile SEEDS 2 TIMEOUT 60
  ENV GSHMEM_CHECK=1)
# With one hardware queue, the first stream's wait would hold up the second stream in any case.
simulated_job(stream_order.cost stream_order TIMEOUT 60 ENV GPUSIM_ONE_QUEUE=0 GSHMEM_GRAPH_ORDER=0
  ARGS one_stream_costs_nothing later_work_on_the_first_stream_may_wait_for_the_second
    a_graph_can_do_without_event_nodes the_branches_of_a_graph_take_turns)
