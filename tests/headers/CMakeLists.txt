# The installed headers in programs that are unlike ours: any macros, strict warnings, and clang.

set(includes include include/gshmem/compat kernels)
list(TRANSFORM includes PREPEND "-I${PROJECT_SOURCE_DIR}/")
list(APPEND includes "-I${PROJECT_BINARY_DIR}/include")

set(strict -Wall -Wextra -Werror -Wcast-align -Wcast-qual -Wconversion -Wdouble-promotion
  -Wfloat-equal -Wmissing-declarations -Wshadow -Wsign-conversion -Wundef)
# nvcc's own generated code fails these.
set(stricter ${strict} -pedantic -Wredundant-decls -Wunused-macros)
set(strict_cxx ${stricter} -Weffc++ -Wold-style-cast -Wzero-as-null-pointer-constant)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND strict_cxx -Wuseless-cast)
endif()

function(hostile_test name suffix compiler)
  if(NOT compiler)
    gshmem_add_skipped_test(headers.${name} "this build has no such compiler")
    return()
  endif()
  add_test(NAME headers.${name} COMMAND_EXPAND_LISTS COMMAND Python3::Interpreter -B
    "${CMAKE_CURRENT_SOURCE_DIR}/check.py" ${suffix} "${compiler}" ${includes} ${ARGN})
endfunction()

include("${PROJECT_SOURCE_DIR}/examples/OptionalMpi.cmake")
if(MPI_C_FOUND)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi)
  list(APPEND mpi -DWITH_MPI -DOMPI_SKIP_MPICXX)
endif()
find_program(GSHMEM_CLANG NAMES clang++-22 DOC "A clang that can compile CUDA 13, for the tests")

hostile_test(c c "${CMAKE_C_COMPILER}" -std=c11 ${stricter} -Wstrict-prototypes ${mpi})
hostile_test(cxx cpp "${CMAKE_CXX_COMPILER}" -std=c++11 ${strict_cxx} ${mpi})
hostile_test(cxx.clang cpp "${GSHMEM_CLANG}" -Weverything -Werror -Wno-c++98-compat-pedantic)

if(NOT GSHMEM_HAVE_CUDA)
  gshmem_add_skipped_test(headers.cuda "this build has no CUDA")
  return()
endif()
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND "-isystem;" OUTPUT_VARIABLE toolkit)
list(JOIN strict , joined)
hostile_test(cuda cu "${CMAKE_CUDA_COMPILER}" -arch=compute_90 ${toolkit} --Werror=all-warnings
  -Xcompiler=${joined})

get_filename_component(cuda_path "${CUDAToolkit_BIN_DIR}" DIRECTORY)
set(clang_cuda -std=c++17 "--cuda-path=${cuda_path}" --cuda-gpu-arch=sm_90 ${toolkit}
  -Wno-unknown-cuda-version)
hostile_test(cuda.clang cu "${GSHMEM_CLANG}" ${clang_cuda} ${strict} -Wold-style-cast
  -Wzero-as-null-pointer-constant)

if(NOT GSHMEM_CLANG)
  gshmem_add_skipped_test(headers.half_types "this build has no such compiler")
  return()
endif()
add_custom_command(OUTPUT half_types.o DEPENDS half_types.cu gshmem_api DEPFILE half_types.d
  COMMAND "${GSHMEM_CLANG}" ${clang_cuda} --cuda-include-ptx=all -O2 -fPIE ${includes}
    "-I${PROJECT_SOURCE_DIR}/tests/harness" -MD -MF half_types.d
    -c "${CMAKE_CURRENT_SOURCE_DIR}/half_types.cu" -o half_types.o VERBATIM)
gshmem_add_cuda_executable(headers_half_types half_types.o)
set_target_properties(headers_half_types PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(headers_half_types PRIVATE CUDA::cudart)
gshmem_add_job_test(NAME headers.half_types TARGET headers_half_types GPU PES 3 PATHS p2p ucx)
