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
