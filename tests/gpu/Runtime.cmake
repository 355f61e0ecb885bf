# Jobs with settings of their own, and jobs whose status and last output are the result.

gpu_program(runtime)

set(heap_tests the_first_allocation_attaches_a_gpu blocks_are_zeroed_aligned_and_resized
  transfers_and_signals_reach_a_heap_that_has_grown init_and_finalize_can_be_repeated)
gpu_job(heap runtime ARGS ${heap_tests} PES 3 LAUNCHERS prterun)
gpu_job(heap runtime ARGS ${heap_tests} PATHS p2p ucx SEEDS 2)
simulated_job(heap runtime ARGS ${heap_tests} PROFILES hostile SEEDS 3)
gpu_job(chosen_gpu runtime ARGS the_programs_choice_of_gpu_is_kept)

set(refusal "gshmem_malloc: the heap cannot hold")
simulated_job(out_of_memory runtime ARGS all_pes_get_null_when_one_is_out_of_memory PES 3
  PATHS p2p ucx ENV GPUSIM_MEMORY=80M EXPECT_OUTPUT "^gshmem: PE 2: .*${refusal}")
simulated_job(small_gpu runtime ARGS all_pes_get_null_when_one_has_a_small_gpu
  ENV "TEST_SETTING=1 GPUSIM_MEMORY=64M" EXPECT_OUTPUT "${refusal}")
# The first chunk is made at start-up, and each is mapped once for each of the two PEs.
foreach(failure IN ITEMS cuMemCreate:2 cuMemExportToShareableHandle:2
    cuMemImportFromShareableHandle:2 cuMemMap:4 cuMemSetAccess:3)
  string(REGEX REPLACE ":.*" "" call ${failure})
  simulated_job(rollback.${call} runtime ARGS a_failed_growth_is_rolled_back
    ENV GSHMEM_MULTICAST=off "TEST_SETTING=1 GPUSIM_FAIL=${failure}"
    EXPECT_OUTPUT "^gshmem: PE 1: .*${refusal}.*${call}")
endforeach()

set(on_host runtime ARGS without_a_gpu_the_heap_is_host_memory)
gpu_job(off ${on_host} ENV GSHMEM_GPU=off)
simulated_job(auto.no_device ${on_host} ENV GSHMEM_GPU=auto GPUSIM_DEVICES=0)
simulated_job(off.broken_driver ${on_host} ENV GSHMEM_GPU=off GPUSIM_FAIL=cuInit LAUNCHERS none)
set(attach runtime ARGS the_first_allocation_attaches_a_gpu)
simulated_job(auto.device ${attach} ENV GSHMEM_GPU=auto LAUNCHERS none)
simulated_job(on.no_device ${attach} ENV GSHMEM_GPU=on GPUSIM_DEVICES=0 LAUNCHERS none
  EXPECT_STATUS 1 EXPECT_OUTPUT "^gshmem: PE 0: .*GSHMEM_GPU=on, but .* no device")
simulated_job(auto.broken_driver ${attach} ENV GSHMEM_GPU=auto GPUSIM_FAIL=cuInit LAUNCHERS none
  EXPECT_STATUS 1 EXPECT_OUTPUT "^gshmem: PE 0: .*cuInit failed.*GSHMEM_GPU=off")
simulated_job(auto.one_pe_without runtime ARGS blocks_are_zeroed_aligned_and_resized
  ENV GSHMEM_GPU=auto "TEST_SETTING=1 GPUSIM_DEVICES=0"
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: .*PE 0 has a GPU and PE 1 has none")

gpu_job(no_finalize runtime ARGS exit_without_finalize PES 3 PATHS p2p ucx REJECT_OUTPUT "^[^[]")
foreach(status IN ITEMS 0 7)
  gpu_job(global_exit.${status} runtime ARGS global_exit_${status} PES 3 PATHS p2p ucx TIMEOUT 30
    EXPECT_STATUS ${status} EXPECT_OUTPUT "last words without a newline" REJECT_OUTPUT FAILED)
endforeach()
gpu_job(mistake.launch_before_init runtime ARGS launch_before_init LAUNCHERS none
  EXPECT_STATUS nonzero EXPECT_OUTPUT "gshmem: .*call gshmem_init before launching"
  REJECT_OUTPUT "gshmem_init.*gshmem_init")

# On one PE without a launcher, the line must be all that is printed.
function(kernel_mistake name call cause)
  gpu_job(mistake.${name} runtime ARGS ${name} LAUNCHERS none TIMEOUT 30 EXPECT_STATUS 1
    EXPECT_OUTPUT "^gshmem: PE 0: gshmem_${call} in a kernel: .*(${cause})"
    REJECT_OUTPUT "[[:cntrl:]]" ${ARGN})
endfunction()

kernel_mistake(pe_too_large long_p "(PE|pe) 1")
kernel_mistake(pe_negative long_get_warp "-1")
kernel_mistake(pe_outside_team ctx_long_p "PE 9")
kernel_mistake(invalid_ctx ctx_long_p "context is invalid")
kernel_mistake(dest_not_symmetric long_put_block "dest .*not symmetric")
kernel_mistake(source_not_symmetric long_g "source .*not symmetric")
kernel_mistake(null_dest long_put "NULL")
kernel_mistake(null_source long_put "NULL")
kernel_mistake(negative_count long_put "too large")
kernel_mistake(misaligned_atomic long_atomic_inc "not aligned")
kernel_mistake(bad_signal_operation putmem_signal "sig_op 99")
kernel_mistake(bad_comparison long_wait_until "cmp 99")
kernel_mistake(bad_root long_broadcast_block "root 9")
kernel_mistake(team_destroyed team_sync_block "team is invalid")
kernel_mistake(bad_active_set barrier_block "active set")
kernel_mistake(lock_not_held clear_lock "not held")
kernel_mistake(later_format "[a-z0-9_]*" "format 7, which gshmem .* does not know")
kernel_mistake(later_operation "[a-z0-9_]*" "operation 31, which gshmem .* does not know")
kernel_mistake(endless_wait long_wait_until_block "GSHMEM_TIMEOUT" ENV GSHMEM_TIMEOUT=1)
gpu_job(mistake.among_peers runtime ARGS pe_too_large PES 3 PATHS p2p ucx TIMEOUT 30
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE 2: gshmem_long_p in a kernel: .*(PE|pe) 3"
  REJECT_OUTPUT "gshmem: .*gshmem: ")

function(stream_mistake name cause)
  gpu_job(mistake.${name} runtime ARGS ${name} LAUNCHERS none TIMEOUT 30 EXPECT_STATUS 1
    EXPECT_OUTPUT "^gshmem: PE 0: gshmem_recv_on_stream: .*${cause}" ${ARGN})
endfunction()

stream_mistake(message_sizes_differ "expects 8 bytes, but PE 0 sends 100")
# With one hardware queue, no free SM or calls that block, the second call would never start.
stream_mistake(two_streams_receive_at_once "order the two streams"
  ENV GPUSIM_ONE_QUEUE=0 GPUSIM_FREE_SM=1 GPUSIM_BLOCKING_CALLS=0)
foreach(name IN ITEMS two_kernels_in_one_team a_kernel_and_a_stream_in_one_team)
  gpu_job(mistake.${name} runtime ARGS ${name} TIMEOUT 30 EXPECT_STATUS nonzero
    ENV GPUSIM_ONE_QUEUE=0 GPUSIM_FREE_SM=1 GPUSIM_BLOCKING_CALLS=0
    EXPECT_OUTPUT "^gshmem: PE 0: .*the team is in another collective on this PE")
endforeach()
