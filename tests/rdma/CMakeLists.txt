# The one-sided path. Here it is forced over TCP; `suite` runs it on verbs, in a guest.

function(rdma_target target)
  if(TARGET ${target})
    target_include_directories(${target} SYSTEM PRIVATE "${GSHMEM_UCX_INCLUDE_DIR}")
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    gshmem_warnings(${target})
  endif()
endfunction()

foreach(name IN ITEMS slow_lane peer_memory)
  add_library(${name} MODULE ${name}.c)
  rdma_target(${name})
endforeach()

add_executable(rdma_one_sided one_sided.c)
target_link_libraries(rdma_one_sided PRIVATE gshmem::gshmem)
set_target_properties(rdma_one_sided PROPERTIES ENABLE_EXPORTS ON)
rdma_target(rdma_one_sided)

# The remaining arguments are those of gshmem_add_job_test. `preload` is a target, or "-".
function(rdma_job name program preload)
  if(NOT TARGET ${program})
    gshmem_add_skipped_test(rdma.${name} "this build has no CUDA")
    return()
  endif()
  set(command $<TARGET_FILE:${program}>)
  if(TARGET ${preload})
    list(PREPEND command env LD_PRELOAD=$<TARGET_FILE:${preload}>)
  endif()
  gshmem_add_job_test(NAME rdma.${name} COMMAND ${command} LABELS rdma ${ARGN})
endfunction()

set(forced ENV GSHMEM_RMA=on)
rdma_job(non_blocking rdma_one_sided - NODES 1+1 UCX system conda
  ARGS non_blocking_calls_and_fences_return_while_the_target_is_stopped)
rdma_job(no_messages rdma_one_sided - NODES 1+1 1+1+1 ${forced}
  ARGS collectives_send_no_message_once_they_have_their_keys)
rdma_job(batch rdma_one_sided - NODES 1+1 ARGS a_batch_session_fills_packets)
rdma_job(typed host_typed - NODES 2+1 UCX conda ${forced})
foreach(name IN ITEMS transfers collectives reductions concurrency messages)
  rdma_job(${name} host_${name} slow_lane NODES 2+1 ${forced})
endforeach()
set(random ARGS random_programs_match_the_model)
rdma_job(programs property_programs slow_lane NODES 2+1 ${random} ${forced})
rdma_job(programs.long_only property_programs slow_lane NODES 1+1+1 ${random})
rdma_job(programs.never property_programs - NODES 1+1 ${random} ENV GSHMEM_RMA=off)

set(nic_atomics ${forced} GSHMEM_NIC_ATOMICS=1)
rdma_job(nic_atomics.typed host_typed - NODES 2+1 UCX system conda ${nic_atomics})
rdma_job(nic_atomics.concurrency host_concurrency - NODES 2+1 ${nic_atomics})
rdma_job(nic_atomics.programs property_programs slow_lane NODES 2+1 ${random} ${nic_atomics})
rdma_job(nic_atomics.kernels gpu_words - SIMULATOR NODES 1+1 ${nic_atomics})

set(CMAKE_CUDA_FLAGS_RELEASE -O0) # for host code; nvcc optimises kernels regardless
gshmem_add_cuda_executable(rdma_direct direct.cu)
if(TARGET rdma_direct)
  target_compile_options(rdma_direct PRIVATE --extended-lambda)
  target_link_libraries(rdma_direct PRIVATE ${CMAKE_DL_LIBS})
endif()

set(direct SIMULATOR ${forced} GSHMEM_GPUDIRECT=on GPUSIM_RDMA=1)
set(counts ARGS a_long_transfer_is_one_entry_and_no_byte_touches_the_host
  a_source_may_change_once_a_put_returns collectives_cross_the_network_at_most_twice_on_all_rails)
rdma_job(direct rdma_direct peer_memory NODES 2+2 ${counts} ${direct} GPUSIM_PEER_ATOMICS=1)
rdma_job(direct.unordered_gpu rdma_direct peer_memory NODES 1+1+1 PROFILES hostile SEEDS 2 ${counts}
  ${direct} GPUSIM_ORDERS_RDMA=0)
rdma_job(direct.chunks rdma_direct peer_memory NODES 1+1 ${direct}
  ARGS transfers_cross_chunks_and_freed_chunks_are_let_go)
set(seed 2)
foreach(name IN ITEMS transfers collectives streams)
  math(EXPR seed "${seed} + 1")
  rdma_job(direct.${name} gpu_${name} peer_memory NODES 2+1 SEEDS ${seed} ${direct}
    GPUSIM_ORDERS_RDMA=0)
endforeach()
rdma_job(direct.trial gshmem-info peer_memory NODES 1+1 SIMULATOR ${direct} PEER_MEMORY=lies
  EXPECT_STATUS nonzero EXPECT_OUTPUT "GSHMEM_GPUDIRECT is on, but a trial transfer .* failed")
rdma_job(direct.no_driver gshmem-info peer_memory NODES 1+1 SIMULATOR ${direct} PEER_MEMORY=1
  EXPECT_STATUS nonzero EXPECT_OUTPUT "cannot register the GPU heap. load nvidia-peermem")
rdma_job(direct.not_over_tcp gshmem-info peer_memory NODES 1+1 SIMULATOR ENV GPUSIM_RDMA=1
  EXPECT_OUTPUT "no GPUDirect, since the network has no RDMA" "GPU heap staged")

add_executable(nearest_card nearest_card.c "${PROJECT_SOURCE_DIR}/src/transport/cards.c")
target_include_directories(nearest_card PRIVATE "${PROJECT_SOURCE_DIR}/src")
rdma_target(nearest_card)
add_test(NAME rdma.nearest_card
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/nearest-card" $<TARGET_FILE:nearest_card>)

add_test(NAME rdma.verbs COMMAND "${PROJECT_SOURCE_DIR}/scripts/test-rdma" --built --quick)
set_tests_properties(rdma.verbs PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 PROCESSORS 2
  LABELS "rdma;free_core" ENVIRONMENT "GSHMEM_BUILD_DIR=${PROJECT_BINARY_DIR}")
