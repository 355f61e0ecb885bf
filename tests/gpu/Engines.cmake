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
