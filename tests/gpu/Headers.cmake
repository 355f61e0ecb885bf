# What programs can do with the routines' names. It uses `includes` from Linking.cmake.

if(NOT GSHMEM_HAVE_CUDA)
  return()
endif()

gpu_program(as_functions)
set_target_properties(gpu_as_functions PROPERTIES CUDA_STANDARD 11)
gpu_job(as_functions as_functions PES 3)

gshmem_add_cuda_executable(gpu_as_functions_rdc as_functions.cu checked_part.cu)
set_target_properties(gpu_as_functions_rdc PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
gpu_job(as_functions_rdc as_functions_rdc PES 3)

add_test(NAME gpu.compile_errors COMMAND "${PROJECT_SOURCE_DIR}/tests/launch/expect"
  --status nonzero
  --expect "argument of type \"float \\*\" is incompatible with parameter of type \"int \\*\""
  --expect "no instance of overloaded function \"[a-z_:]*gshmem_sum_reduce\" matches"
  --expect "calling a __device__ function\\(\"[a-z_:]*gshmem_barrier_all_block" --
  "${CMAKE_CUDA_COMPILER}" -c -DMISTAKES ${includes} "-I${PROJECT_SOURCE_DIR}/tests/harness"
  "${CMAKE_CURRENT_SOURCE_DIR}/as_functions.cu" -o mistakes.o)

add_test(NAME gpu.full_occupancy_with_rdc COMMAND "${PROJECT_SOURCE_DIR}/tests/launch/expect" --
  "${CMAKE_CUDA_COMPILER}" -arch=sm_90 -rdc=true -cubin ${includes}
  "${CMAKE_CURRENT_SOURCE_DIR}/full_occupancy.cu" -o full_occupancy.cubin)
