# Waits, the inbox, and what they cost.

gpu_program(full_gpu)
set(soon GSHMEM_KERNEL_SPINS=32) # the default takes the simulator seconds
gpu_job(full_gpu full_gpu PATHS p2p ucx ENV ${soon})
simulated_job(full_gpu full_gpu PES 3 PATHS ucx PROFILES hostile SEEDS 2)

# A job without peer atomics would be refused.
gpu_program(full_gpu_p2p)
gpu_job(full_gpu.p2p_only full_gpu_p2p ENV ${soon})
simulated_job(full_gpu.p2p_only full_gpu_p2p PES 3 PROFILES hostile SEEDS 2
  ENV GPUSIM_PEER_ATOMICS=1 ${soon})
simulated_job(full_gpu.default_spins full_gpu_p2p ARGS a_barrier_and_a_lock_serve_the_host_too
  PROFILES hostile ENV GPUSIM_PEER_ATOMICS=1)

# Loads are in flight together only in optimised code.
set(optimize ${GSHMEM_OPTIMIZE_GPU_TESTS})
set(GSHMEM_OPTIMIZE_GPU_TESTS ON)
gpu_program(transport_cost)
set(GSHMEM_OPTIMIZE_GPU_TESTS ${optimize})
if(TARGET gpu_transport_cost)
  target_link_libraries(gpu_transport_cost PRIVATE ${CMAKE_DL_LIBS})
endif()
simulated_job(cost.waits transport_cost ENV GPUSIM_PEER_ATOMICS=1
  ARGS a_wait_that_ends_soon_touches_gpu_memory_only failed_polls_and_a_quiet_touch_gpu_memory_only
    relaxed_loads_are_in_flight_together)
simulated_job(cost.inbox transport_cost LAUNCHERS none ENV GPUSIM_FREE_SM=0 GSHMEM_KERNEL_SPINS=16
  ARGS the_service_kernel_takes_at_most_16_round_trips_for_a_mib
    one_waiting_block_takes_at_most_1100_round_trips_for_a_mib waiting_blocks_share_the_inbox
    a_lone_thread_keeps_three_loads_in_flight)
simulated_job(flood transport_cost PATHS ucx ENV GPUSIM_FREE_SM=0
  ARGS a_flood_on_many_contexts_stays_with_its_sender)
simulated_job(proxy.times_out transport_cost PATHS ucx ENV GSHMEM_TIMEOUT=5
  ARGS a_kernel_waits_behind_a_full_window EXPECT_STATUS nonzero
  EXPECT_OUTPUT "^gshmem: PE 0: gshmem_long_p in a kernel: waited 5 s .* for PE 1 to answer")
simulated_job(proxy.sleeps transport_cost LAUNCHERS none ENV ${soon}
  ARGS the_proxy_sleeps_again_once_kernels_are_silent)
simulated_job(proxy.awake transport_cost LAUNCHERS none LABELS free_core ENV ${soon}
  ARGS the_proxy_stays_awake_on_a_free_core_while_a_kernel_waits)

# ptxas says so when it serialises wgmma instructions. `includes` is from Linking.cmake.
function(wgmma_test name)
  if(NOT GSHMEM_HAVE_CUDA OR CUDAToolkit_VERSION VERSION_LESS 12)
    gshmem_add_skipped_test(gpu.${name} "this build has no CUDA 12 or later")
    return()
  endif()
  add_test(NAME gpu.${name} COMMAND "${PROJECT_SOURCE_DIR}/tests/launch/expect"
    --expect "Used [0-9]+ registers" --reject "Potential Performance Loss" --
    "${CMAKE_CUDA_COMPILER}" -gencode arch=compute_90a,code=sm_90a -cubin -Xptxas=-v ${includes}
    ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/wgmma.cu" -o ${name}.cubin)
endfunction()

wgmma_test(wgmma)
wgmma_test(wgmma.rdc -rdc=true)
