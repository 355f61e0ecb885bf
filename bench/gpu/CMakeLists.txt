gshmem_add_cuda_executable(gshmem-bench-gpu bench.cu)
gshmem_add_cuda_executable(gshmem-bench-one-process one_process.cu)
if(TARGET gshmem-bench-gpu)
  target_include_directories(gshmem-bench-gpu PRIVATE "${PROJECT_SOURCE_DIR}/include/gshmem/compat")
  set_target_properties(gshmem-bench-gpu gshmem-bench-one-process PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endif()

gshmem_add_job_test(NAME bench.gpu TARGET gshmem-bench-gpu GPU LAUNCHERS none oshrun PATHS p2p ucx
  EXPECT_OUTPUT "^ring,[12],8," LABELS bench)
gshmem_add_job_test(NAME bench.gpu.one_process TARGET gshmem-bench-one-process GPU LAUNCHERS none
  EXPECT_OUTPUT "^alltoall_block,4," LABELS bench)

# Only the simulator runs this, so it needs no machine code.
gshmem_add_cuda_executable(gshmem-counts counts.cu)
if(TARGET gshmem-counts)
  target_compile_options(gshmem-counts PRIVATE --extended-lambda)
  target_link_libraries(gshmem-counts PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(gshmem-counts PROPERTIES CUDA_ARCHITECTURES 90-virtual)
endif()
