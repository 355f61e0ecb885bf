# Tests of the library with a GPU: a real one where there is one, else the simulator.

# This level is for host code alone, which need not be fast here. nvcc optimises kernels regardless.
set(CMAKE_CUDA_FLAGS_RELEASE -O0)

# Further arguments go to nvcc.
function(gpu_program name)
  gshmem_add_cuda_executable(gpu_${name} ${name}.cu)
  if(NOT TARGET gpu_${name})
    return()
  endif()
  target_compile_options(gpu_${name} PRIVATE --extended-lambda ${ARGN})
  gshmem_test_kernels(gpu_${name})
endfunction()

function(gpu_job name program)
  gshmem_add_job_test(NAME gpu.${name} TARGET gpu_${program} GPU ${ARGN})
endfunction()

# For a job that depends on the simulator's settings.
function(simulated_job name program)
  gshmem_add_job_test(NAME gpu.${name} TARGET gpu_${program} SIMULATOR ${ARGN})
endfunction()

# Each path meets each profile. The seed also rotates the PE counts, so that the programs between
# them cover the combinations.
function(gpu_suite program seed)
  gpu_program(${program} ${ARGN})
  gpu_job(${program} ${program} LAUNCHERS none SEEDS ${seed})
  foreach(path IN ITEMS p2p ucx)
    foreach(profile IN ITEMS normal hostile)
      math(EXPR seed "${seed} + 1")
      math(EXPR pes "2 + ${seed} % 3")
      set(job gpu_job)
      if(profile STREQUAL "hostile")
        set(job simulated_job)
      endif()
      cmake_language(CALL ${job} ${program} ${program}
        PES ${pes} PATHS ${path} PROFILES ${profile} SEEDS ${seed})
    endforeach()
  endforeach()
endfunction()

gpu_suite(transfers 1)
gpu_suite(words 5)
gpu_suite(collectives 9)
gpu_suite(streams 13)
gpu_program(any_buffer)
set(small_stage ENV GSHMEM_GPU_STAGE=64K)
gpu_job(any_buffer any_buffer LAUNCHERS none ${small_stage})
gpu_job(any_buffer any_buffer PES 3 ${small_stage} EXPECT_OUTPUT "the GPU cannot reach source")
simulated_job(any_buffer any_buffer PES 4 PROFILES hostile ${small_stage})
gpu_job(any_buffer any_buffer PES 2 PATHS ucx ${small_stage})
gpu_job(any_buffer.default_stage any_buffer PES 2 ARGS long_calls_replay_from_a_graph)
if(TARGET gpu_any_buffer)
  gshmem_add_job_test(NAME gpu.survivors TARGET host_survivors GPU LAUNCHERS none ARGS gpu
    REJECT_OUTPUT "gshmem:")
endif()
gpu_suite(extensions 17 --default-stream=per-thread)

gpu_job(many_pes collectives ARGS barriers_complete_the_puts_of_all_pes PES 10)
set(across_nodes broadcasts_and_reductions_span_nodes random_collectives_match_a_serial_model)
gpu_job(across_nodes collectives ARGS ${across_nodes} NODES 3+2rr 2+2+2)
gpu_job(few_partners collectives ARGS no_pe_talks_to_all_others PES 10 PATHS ucx)
gpu_job(grid_limit extensions ARGS a_collective_launch_makes_all_blocks_resident_or_refuses
  LAUNCHERS none EXPECT_OUTPUT "^gshmem: PE 0: gshmem_collective_launch: .*the limit is [1-9]")
simulated_job(one_gpu_for_all words PES 3 ENV GPUSIM_DEVICES=1)
simulated_job(no_peer_access transfers ENV GPUSIM_PEER_ACCESS=0)
simulated_job(no_peer_access.words words PES 3 ENV GPUSIM_PEER_ACCESS=0)
gshmem_add_job_test(NAME gpu.no_peer_access.info TARGET gshmem-info SIMULATOR
  ENV GPUSIM_PEER_ACCESS=0 EXPECT_OUTPUT "to PE 1: .*GPU heap staged" "to PE 0: .*GPU heap mapped")

# The same test passes in gpu.transfers, built with the same flags and the real header.
set(original "${PROJECT_SOURCE_DIR}/kernels/gshmem/device/rma/atomic.cuh")
set(mutated "${CMAKE_CURRENT_BINARY_DIR}/mutated/gshmem/device/rma/atomic.cuh")
add_custom_command(OUTPUT "${mutated}" DEPENDS "${original}" Mutate.cmake VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DFROM=${original}" "-DTO=${mutated}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/Mutate.cmake")
gpu_program(mutant)
if(TARGET gpu_mutant)
  target_sources(gpu_mutant PRIVATE "${mutated}")
  target_include_directories(gpu_mutant BEFORE PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/mutated")
endif()
simulated_job(mutation mutant ARGS signalled_data_is_never_stale
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^FAILED on PE .*stale_words.0.: got [1-9]")

gpu_program(checked)
gpu_job(checked checked ARGS within_its_block REJECT_OUTPUT gshmem)
set(line "^gshmem: PE 0: gshmem_long_put_block in a kernel: .*dest")
gpu_job(checked.past_its_block checked ARGS past_its_block LAUNCHERS none EXPECT_STATUS 1
  EXPECT_OUTPUT "${line} .*past the end")
gpu_job(checked.after_free checked ARGS after_free LAUNCHERS none EXPECT_STATUS 1
  EXPECT_OUTPUT "${line} .*freed")

include(Algorithms.cmake)
include(Runtime.cmake)
include(Linking.cmake)
include(Headers.cmake)
include(Transport.cmake)
include(Engines.cmake)
include(Fabric.cmake)
include(Driver.cmake)
