# The network path in poor surroundings.

host_program(network_faults network_faults.c)
target_link_libraries(host_network_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(host_network_faults PROPERTIES ENABLE_EXPORTS ON)

host_job(few_descriptors network_faults ARGS contexts_share_workers_under_a_low_limit
  NODES 1+1+1 UCX system conda ENV DESCRIPTORS=96)
host_job(few_descriptors.later network_faults NODES 1+1+1 LAUNCHERS prterun
  ARGS contexts_share_workers_once_the_program_has_taken_most_descriptors)

host_job(no_registration network_faults NODES 1+1
  ARGS memory_that_cannot_be_registered_is_reached_by_messages)
host_job(no_rkey network_faults NODES 1+1 ARGS memory_whose_key_is_refused_is_reached_by_messages)
foreach(side IN ITEMS source dest)
  host_job(refused_${side} network_faults NODES 1+1
    ARGS a_${side}_that_cannot_be_registered_goes_by_messages)
endforeach()
host_job(no_events network_faults ARGS a_pe_outside_the_library_is_served_without_events
  NODES 1+1 ENV NO_EVENTS=1)
host_job(without_tcp network_faults ARGS large_transfers_arrive PATHS ucx UCX system conda
  ENV UCX_TLS=^tcp REJECT_OUTPUT "UCX")

# PE 1 loses the path to conda-forge's UCX, and so loads the system's.
gshmem_add_job_test(NAME host.two_versions LABELS host NODES 1+1 LAUNCHERS oshrun prterun UCX conda
  COMMAND sh -c "test $PMIX_RANK = 0 || unset LD_LIBRARY_PATH && exec \"$0\" large_transfers_arrive"
    $<TARGET_FILE:host_network_faults>
  ENV SHMEM_DEBUG=1 EXPECT_OUTPUT "PE 1 has UCX [0-9.]+ and this one [0-9.]+" REJECT_OUTPUT "ERROR")

function(network_fault name test cause)
  host_job(network_fault.${name} network_faults ARGS ${test} NODES 1+1 TIMEOUT 60
    EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE ${cause}" ${ARGN})
endfunction()

set(no_descriptors "UCX failed because all 256 file descriptors are in use. raise ulimit -n")
network_fault(origin_descriptors the_origin_runs_out_of_descriptors "0: ${no_descriptors}")
network_fault(target_descriptors the_target_runs_out_of_descriptors "1: ${no_descriptors}"
  UCX system conda)
network_fault(wrong_device large_transfers_arrive ".: UCX: .* it has tcp/lo. Check UCX_NET_DEVICES"
  ENV UCX_NET_DEVICES=lo UCX system conda)
network_fault(connecting connecting_blocks "0: UCX: waited 3 s .* for a connection to PE 1"
  ENV GSHMEM_TIMEOUT=3)
