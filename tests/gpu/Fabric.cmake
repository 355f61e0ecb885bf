# Nodes that NVLink joins. Their GPU heaps are mapped, while host memory crosses the network.

set(clique GPUSIM_CLIQUE=1)
set(seed 0)
foreach(name IN ITEMS transfers words collectives streams)
  math(EXPR seed "${seed} + 1")
  simulated_job(fabric.${name} ${name} NODES 2+1 PROFILES hostile SEEDS ${seed}
    ENV ${clique} GPUSIM_PEER_ATOMICS=1)
endforeach()
simulated_job(fabric.growth runtime NODES 1+1 ENV ${clique}
  ARGS transfers_and_signals_reach_a_heap_that_has_grown init_and_finalize_can_be_repeated)

function(fabric_paths name)
  gshmem_add_job_test(NAME gpu.fabric.${name} TARGET gshmem-info SIMULATOR NODES 1+1 ${ARGN})
endfunction()

fabric_paths(mapped ENV ${clique} EXPECT_OUTPUT "heap UCX.*GPU heap mapped" REJECT_OUTPUT staged)
fabric_paths(off ENV ${clique} GSHMEM_FABRIC=0 EXPECT_OUTPUT "GPU heap staged through UCX")
fabric_paths(no_imex ENV ${clique} GPUSIM_IMEX=0 SHMEM_DEBUG=1
  EXPECT_OUTPUT "is there an IMEX channel" "GPU heap staged through UCX")

# PEs 0 and 1 are in one clique, and PE 2 in another.
if(TARGET gpu_collectives)
  gshmem_add_job_test(NAME gpu.fabric.two_cliques SIMULATOR NODES 1+1+1 LABELS gpu
    COMMAND sh -c "GPUSIM_CLIQUE=$((1 + PMIX_RANK / 2)) exec \"$0\" \"$@\""
      $<TARGET_FILE:gpu_collectives> ${across_nodes})
endif()
