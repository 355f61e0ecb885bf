# Programs written for NVSHMEM. Some take the inline functions of gshmem/compat, and the others the
# prefix with libnvshmem_host.

set(compat "${PROJECT_SOURCE_DIR}/include/gshmem/compat")
set(CMAKE_CUDA_FLAGS_RELEASE -O0) # for host code alone

gshmem_add_cuda_executable(compat_kernels kernels.cu second_file.cu)
gshmem_add_cuda_executable(compat_extensions extensions.cu)
if(TARGET compat_kernels)
  target_include_directories(compat_kernels PRIVATE "${compat}")
  target_link_libraries(compat_extensions PRIVATE nvshmem_host ${CMAKE_DL_LIBS})
  target_compile_options(compat_extensions PRIVATE --extended-lambda)
  gshmem_test_kernels(compat_kernels)
  gshmem_test_kernels(compat_extensions)
endif()
gshmem_add_job_test(NAME compat.kernels TARGET compat_kernels GPU PES 3 PATHS p2p ucx)
gshmem_add_job_test(NAME compat.failed_stream_call TARGET compat_kernels GPU LAUNCHERS none
  ARGS bad-pe EXPECT_STATUS 1 EXPECT_OUTPUT "int_p_on_stream: .*PE" REJECT_OUTPUT FAILED)
gshmem_add_job_test(NAME compat.extensions TARGET compat_extensions GPU PES 3 4
  EXPECT_OUTPUT "cannot make 4194304 bytes at .* symmetric" "not a multiple of the granularity")
gshmem_add_job_test(NAME compat.extensions TARGET compat_extensions SIMULATOR PES 2 PATHS ucx
  PROFILES hostile)

include("${PROJECT_SOURCE_DIR}/examples/OptionalMpi.cmake")
foreach(form IN ITEMS inline linked)
  add_executable(compat_${form} host.c)
  target_compile_options(compat_${form} PRIVATE -O0)
  gshmem_warnings(compat_${form})
  if(form STREQUAL "inline")
    target_include_directories(compat_${form} PRIVATE "${compat}")
    target_link_libraries(compat_${form} PRIVATE gshmem::gshmem)
  else()
    target_link_libraries(compat_${form} PRIVATE nvshmem_host)
  endif()
  set(ways id)
  if(MPI_C_FOUND)
    target_compile_definitions(compat_${form} PRIVATE WITH_MPI)
    target_link_libraries(compat_${form} PRIVATE MPI::MPI_C)
    list(APPEND ways mpi)
  else()
    gshmem_add_skipped_test(compat.${form}.mpi "no MPI")
  endif()
  foreach(way IN LISTS ways)
    set(job TARGET compat_${form} ENV GSHMEM_GPU=off)
    gshmem_add_job_test(NAME compat.${form}.${way} ${job} ARGS ${way} all PES 3)
    gshmem_add_job_test(NAME compat.${form}.${way}.reversed ${job} ARGS ${way} reversed PES 3)
    gshmem_add_job_test(NAME compat.${form}.${way}.alone ${job} ARGS ${way} alone)
  endforeach()
endforeach()

gshmem_add_job_test(NAME compat.settings TARGET compat_linked ARGS id all PES 3
  ENV GSHMEM_GPU=off NVSHMEM_DISABLE_P2P=true NVSHMEM_SYMMETRIC_SIZE=1 NVSHMEM_IB_ENABLE_IBGDA=1
    NVSHMEM_HOME=/somewhere
  EXPECT_OUTPUT "PE 0: this is gshmem, not NVSHMEM, and it ignores NVSHMEM_IB_ENABLE_IBGDA$"
  REJECT_OUTPUT "PE [12]: this is")
gshmem_add_job_test(NAME compat.bad_setting TARGET compat_linked ARGS id alone PES 1
  ENV NVSHMEM_DISABLE_NVLS=perhaps EXPECT_STATUS nonzero
  EXPECT_OUTPUT "NVSHMEM_DISABLE_NVLS=.perhaps. is not valid")

add_test(NAME compat.names COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_names.py"
  "${PROJECT_BINARY_DIR}" $<$<BOOL:${GSHMEM_HAVE_CUDA}>:with-cuda>)
