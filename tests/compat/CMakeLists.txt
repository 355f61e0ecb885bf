# Programs written for NVSHMEM.

set(compat "${PROJECT_SOURCE_DIR}/include/gshmem/compat")
include_directories("${compat}")

gshmem_add_cuda_executable(compat_kernels kernels.cu second_file.cu)
if(TARGET compat_kernels)
  set(CMAKE_CUDA_FLAGS_RELEASE -O0) # for host code alone
  gshmem_test_kernels(compat_kernels)
endif()
gshmem_add_job_test(NAME compat.kernels TARGET compat_kernels GPU PES 3 PATHS p2p ucx)
gshmem_add_job_test(NAME compat.failed_stream_call TARGET compat_kernels GPU LAUNCHERS none
  ARGS bad-pe EXPECT_STATUS 1 EXPECT_OUTPUT "int_p_on_stream: .*PE" REJECT_OUTPUT FAILED)

add_executable(compat_host host.c)
target_link_libraries(compat_host PRIVATE gshmem::gshmem ${CMAKE_DL_LIBS})
target_compile_options(compat_host PRIVATE -O0)
gshmem_warnings(compat_host)

function(compat_host_job name)
  gshmem_add_job_test(NAME compat.host.${name} TARGET compat_host ENV GSHMEM_GPU=off ${ARGN})
endfunction()

set(ways id)
include("${PROJECT_SOURCE_DIR}/examples/OptionalMpi.cmake")
if(MPI_C_FOUND)
  target_compile_definitions(compat_host PRIVATE WITH_MPI)
  target_link_libraries(compat_host PRIVATE MPI::MPI_C)
  list(APPEND ways mpi)
else()
  gshmem_add_skipped_test(compat.host.mpi "no MPI")
endif()
foreach(way IN LISTS ways)
  compat_host_job(${way} ARGS ${way} all PES 3)
  compat_host_job(${way}.reversed ARGS ${way} reversed PES 3)
  compat_host_job(${way}.alone ARGS ${way} alone)
endforeach()

add_test(NAME compat.missing COMMAND "${PROJECT_SOURCE_DIR}/tests/launch/expect" --status nonzero
  --expect "error: gshmem has no reducescatter" --expect "error: gshmem cannot make .* symmetric"
  --expect "error: .*include mpi.h before nvshmem.h" --
  "${CMAKE_C_COMPILER}" -fsyntax-only "-I${compat}" "-I${PROJECT_SOURCE_DIR}/include"
  "-I${PROJECT_BINARY_DIR}/include" -DUSE_WHAT_IS_MISSING "${CMAKE_CURRENT_SOURCE_DIR}/host.c")
