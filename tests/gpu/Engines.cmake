# The hardware's own engines, each of them on, off and failing.

gpu_program(multicast)
set(views multicast ARGS only_gpu_memory_and_teams_of_the_whole_node_have_a_view
  the_view_grows_with_the_heap_or_all_pes_do_without)
gpu_job(multicast ${views} REJECT_OUTPUT "^gshmem")

# Further arguments start with more of the job's environment.
function(multicast_job name covers)
  simulated_job(multicast.${name} ${views} ENV TEST_COVERS=${covers} ${ARGN})
endfunction()

set(has_multicast GPUSIM_MULTICAST=1)
simulated_job(multicast.reduce multicast ARGS the_switch_reduces_each_type PES 3
  ENV ${has_multicast})
multicast_job(on all ${has_multicast} PES 4 PROFILES hostile REJECT_OUTPUT "^gshmem")
multicast_job(nodes all ${has_multicast} NODES 3+2rr REJECT_OUTPUT "^gshmem")
multicast_job(off none ${has_multicast} GSHMEM_MULTICAST=off REJECT_OUTPUT "^gshmem")
multicast_job(shared_gpu none ${has_multicast} GPUSIM_DEVICES=2 PES 3 REJECT_OUTPUT "^gshmem")
multicast_job(one_gpu_without none ${has_multicast} "TEST_SETTING=1 GPUSIM_MULTICAST=0" PES 3
  REJECT_OUTPUT "^gshmem")

# One PE fails, says so once, and the others do not wait for it in the driver.
function(multicast_failure pe failure covers)
  string(REGEX REPLACE ":.*" "" call ${failure})
  multicast_job(${covers}.${call} ${covers} ${has_multicast}
    "TEST_SETTING=${pe} GPUSIM_FAIL=${failure}" PES 3 TIMEOUT 60
    EXPECT_OUTPUT "^gshmem: PE ${pe}: .*without NVLink multicast.*${call}"
    REJECT_OUTPUT "gshmem: .*gshmem: ")
endfunction()

multicast_failure(0 cuMulticastCreate none)
multicast_failure(2 cuMemImportFromShareableHandle:3 none)
multicast_failure(1 cuMulticastAddDevice none)
multicast_failure(1 cuMemMap:4 none)
multicast_failure(2 cuMulticastBindAddr:1 none)
multicast_failure(2 cuMulticastBindAddr:2 start)

gshmem_add_job_test(NAME gpu.multicast.bad_setting TARGET gshmem-info LAUNCHERS none
  ENV GSHMEM_MULTICAST=maybe EXPECT_STATUS 1 EXPECT_OUTPUT "GSHMEM_MULTICAST.*on, off or float")

# Transfers on streams give the same results on every engine.
gpu_program(engines)
if(TARGET gpu_engines)
  target_link_libraries(gpu_engines PRIVATE ${CMAKE_DL_LIBS})
endif()
set(any_engine engines ARGS transfers_move_exactly_their_bytes
  signals_follow_their_data_on_streams_and_in_graphs a_thread_puts_from_shared_memory)
# Or the last block's stores would push all others out, and hide a missing release.
set(deep GPUSIM_BUFFERED_STORES=64K)
gpu_job(engines.kernel ${any_engine} signals_outlast_the_counters ENV GSHMEM_BULK_COPY=off ${deep})
gpu_job(engines.bulk ${any_engine} ENV GSHMEM_BULK_COPY=on ${deep} SEEDS 2)
gpu_job(engines.copy ${any_engine} ENV GSHMEM_COPY_ENGINE=on SEEDS 3 REJECT_OUTPUT "^gshmem")
simulated_job(engines.copy ${any_engine} ENV GSHMEM_COPY_ENGINE=4K PROFILES hostile)
gpu_job(engines.unmapped ${any_engine} ENV GSHMEM_COPY_ENGINE=on GSHMEM_BULK_COPY=on PATHS ucx)
# Start-up makes a few copies of its own.
foreach(call IN ITEMS cuMemcpyAsync:30 cuStreamWriteValue64)
  string(REGEX REPLACE ":.*" "" name ${call})
  simulated_job(engines.failing.${name} ${any_engine}
    ENV GSHMEM_COPY_ENGINE=on GSHMEM_MULTICAST=off GPUSIM_FAIL=${call}
    EXPECT_OUTPUT "^gshmem: PE 0: .*${name}.*using a kernel")
endforeach()

# For a put of 1 MiB with a signal: part of the meter's line for the sender, and the chain that
# ends in the receiver's wait. The simulator is slow, so that wait must not count as a lasting one.
function(engine_choice name sender receiver)
  simulated_job(engines.choice.${name} engines ARGS a_large_put_is_metered
    ENV GPUSIM_SMS=132 GPUSIM_PEER_ATOMICS=1 GPUSIM_COST_STAMPS=4K GSHMEM_KERNEL_SPINS=1e9
      "GPUSIM_COST_FILE=${CMAKE_CURRENT_BINARY_DIR}/engines.${name}.cost" ${ARGN}
    EXPECT_OUTPUT "^cost put device=0 [^[:cntrl:]]*${sender}" "^cost put device=1 ${receiver}")
endfunction()

set(one_hop "launches=1 hops=1 reads=0 fences=1 pcie=0")
engine_choice(default "grids=32x32 " ${one_hop})
engine_choice(no_bulk "grids=64x256 " ${one_hop} GSHMEM_BULK_COPY=off)
engine_choice(old_gpu "grids=64x256 " ${one_hop} GPUSIM_ARCHITECTURE=80)
engine_choice(copy "grids=none .* copies=1 copy_bytes=1048576 stream_ops=1 " launches=1
  GSHMEM_COPY_ENGINE=1M)
# The library's kernels as GPUs before sm_90 get them.
simulated_job(engines.old_gpu streams PES 3 ENV GPUSIM_ARCHITECTURE=75
  ARGS streams_run_every_collective large_collectives_replay_from_a_graph)
gshmem_add_job_test(NAME gpu.engines.bad_setting TARGET gshmem-info LAUNCHERS none
  ENV GSHMEM_COPY_ENGINE=big EXPECT_STATUS 1 EXPECT_OUTPUT "GSHMEM_COPY_ENGINE.*smallest size")

# Each PE sees one GPU, as under Slurm and Ray.
function(hidden_job name program)
  cmake_parse_arguments(PARSE_ARGV 2 job "" "" ARGS)
  if(TARGET ${program})
    gshmem_add_job_test(NAME gpu.hidden.${name} SIMULATOR ${job_UNPARSED_ARGUMENTS}
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/one-visible-gpu" $<TARGET_FILE:${program}> ${job_ARGS})
  endif()
endfunction()

set(nvlink GPUSIM_PEER_ATOMICS=1 ${has_multicast})
set(twice "gshmem: .*gshmem: ")
hidden_job(mapped gshmem-info PES 3 ENV ${nvlink} REJECT_OUTPUT "staged|by its owner|gshmem: "
  EXPECT_OUTPUT "PEs 0-2: .*GPU heap mapped" "to its node: NVLink multicast")
hidden_job(no_atomics gshmem-info ENV GPUSIM_PEER_ATOMICS=0 REJECT_OUTPUT "staged|gshmem: "
  EXPECT_OUTPUT "to PE 1: .*GPU heap mapped, atomics by its owner")
hidden_job(no_nvml gshmem-info ENV ${nvlink} GPUSIM_NVML=0 REJECT_OUTPUT "staged|gshmem: "
  EXPECT_OUTPUT "to PE 1: .*GPU heap mapped, atomics by its owner")
hidden_job(no_peer_access gshmem-info PES 3 ENV GPUSIM_PEER_ACCESS=0 REJECT_OUTPUT ${twice}
  EXPECT_OUTPUT "^gshmem: PE 0: .*PE 1 cannot be mapped .*no peer access" "GPU heap staged")
hidden_job(refused gshmem-info ENV GPUSIM_PEER_ACCESS=0 GPUSIM_NVML=0 REJECT_OUTPUT ${twice}
  EXPECT_OUTPUT "^gshmem: PE 0: .*PE 1 cannot be mapped .cuMemSetAccess" "GPU heap staged")
hidden_job(unasked gshmem-info PATHS ucx EXPECT_OUTPUT "GPU heap staged" REJECT_OUTPUT "gshmem: ")

set(views ARGS the_view_grows_with_the_heap_or_all_pes_do_without)
hidden_job(multicast gpu_multicast PES 4 ENV ${nvlink} TEST_COVERS=all ${views})
hidden_job(isolated gpu_multicast PES 3 ENV ${nvlink} GPUSIM_ISOLATED=1 TEST_COVERS=none
  EXPECT_OUTPUT "^gshmem: PE 0: .*cannot be mapped .cuMemImport" REJECT_OUTPUT ${twice} ${views})
hidden_job(one_way gpu_runtime PES 3 ENV "TEST_SETTING=1 GPUSIM_ISOLATED=1"
  EXPECT_OUTPUT "^gshmem: PE 1: .*PE 0 cannot be mapped" REJECT_OUTPUT ${twice}
  ARGS transfers_and_signals_reach_a_heap_that_has_grown init_and_finalize_can_be_repeated)
