gshmem_add_cuda_executable(gshmem-bench-gpu bench.cu)
gshmem_add_cuda_executable(gshmem-bench-one-process one_process.cu)
if(TARGET gshmem-bench-gpu)
  target_include_directories(gshmem-bench-gpu PRIVATE "${PROJECT_SOURCE_DIR}/include/gshmem/compat")
  set_target_properties(gshmem-bench-gpu gshmem-bench-one-process PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endif()

gshmem_add_job_test(NAME bench.gpu TARGET gshmem-bench-gpu GPU LAUNCHERS none oshrun LABELS bench
  EXPECT_OUTPUT "^ring,[12],8," "^allreduce_on_stream,[12],10485[0-9]+," "^barrier_block,")
gshmem_add_job_test(NAME bench.gpu TARGET gshmem-bench-gpu GPU PATHS ucx LABELS bench
  ARGS --most 65536 EXPECT_OUTPUT "^ring,2,8," "^barrier_block,")
gshmem_add_job_test(NAME bench.gpu.allreduce TARGET gshmem-bench-gpu SIMULATOR PES 3 PROFILES hostile
  ARGS --only allreduce --most 262144 LABELS bench
  EXPECT_OUTPUT "^allreduce_block,3,200004,not measured,,$" REJECT_OUTPUT "[0-9][.][0-9]" "^ring")
gshmem_add_job_test(NAME bench.gpu.bad_size TARGET gshmem-bench-gpu SIMULATOR LAUNCHERS none
  ARGS --most 1M EXPECT_STATUS 2 EXPECT_OUTPUT "--most needs a number of bytes" LABELS bench)
gshmem_add_job_test(NAME bench.gpu.one_process TARGET gshmem-bench-one-process GPU LAUNCHERS none
  EXPECT_OUTPUT "^alltoall_block,4," LABELS bench)

# Only the simulator runs this, so it needs no machine code.
gshmem_add_cuda_executable(gshmem-counts counts.cu)
if(TARGET gshmem-counts)
  target_compile_options(gshmem-counts PRIVATE --extended-lambda)
  target_link_libraries(gshmem-counts PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(gshmem-counts PROPERTIES CUDA_ARCHITECTURES 90-virtual)
endif()

# The counts follow the compiler's order of instructions, so they hold for one release of it.
function(cost_test name)
  if(NOT TARGET gpusim OR NOT CUDAToolkit_VERSION MATCHES "^13\\.0\\.")
    gshmem_add_skipped_test(cost.${name} "this needs the simulator and CUDA 13.0")
    return()
  endif()
  add_test(NAME cost.${name} COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/cost.py"
    --build "${PROJECT_BINARY_DIR}" --nvcc "${CMAKE_CUDA_COMPILER}" ${ARGN})
  set_tests_properties(cost.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS "cost;simulator")
endfunction()

cost_test(counts.n8 counts --check --gpus 8)
cost_test(counts.fewer counts --check --gpus 7 6 5 4 3 2)
cost_test(registers registers --quick --jobs 1)
