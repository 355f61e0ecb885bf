# Compilers, dependencies and warnings. Defines:
#   gshmem_dep::pmix, gshmem_dep::ucx, Threads::Threads, Python3_EXECUTABLE
#   GSHMEM_HAVE_CUDA, and with it the CUDA and CXX languages and the CUDAToolkit package
#   gshmem_warnings(target)

option(GSHMEM_CUDA "Build GPU support where nvcc is found" ON)
option(GSHMEM_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  # The same on every distribution, so that -L PREFIX/lib always works.
  if(NOT DEFINED CMAKE_INSTALL_LIBDIR)
    set(CMAKE_INSTALL_LIBDIR lib)
  endif()
endif()

include(CheckLanguage)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)

# Defines gshmem_dep::<name>. pkg-config only gives hints: clusters often lack the .pc files.
function(_gshmem_find_dependency name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TITLE;HEADER;DEBIAN" "LIBRARIES")
  string(TOUPPER ${name} upper)
  set(root ${${upper}_ROOT} $ENV{${upper}_ROOT})
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(_gshmem_${name} QUIET ${name})
  endif()

  set(missing "")
  find_path(GSHMEM_${upper}_INCLUDE_DIR ${arg_HEADER}
    HINTS ${root} ${_gshmem_${name}_INCLUDE_DIRS} PATH_SUFFIXES include)
  if(NOT GSHMEM_${upper}_INCLUDE_DIR)
    list(APPEND missing ${arg_HEADER})
  endif()
  set(libraries "")
  foreach(library IN LISTS arg_LIBRARIES)
    find_library(GSHMEM_${library}_LIBRARY ${library}
      HINTS ${root} ${_gshmem_${name}_LIBRARY_DIRS} PATH_SUFFIXES lib lib64)
    if(NOT GSHMEM_${library}_LIBRARY)
      list(APPEND missing lib${library}.so)
    endif()
    list(APPEND libraries "${GSHMEM_${library}_LIBRARY}")
  endforeach()
  if(missing)
    list(JOIN missing ", " missing)
    message(FATAL_ERROR "gshmem needs ${arg_TITLE}, and cannot find ${missing}. "
      "Install it (Debian and Ubuntu: ${arg_DEBIAN}) or give its prefix with -D${upper}_ROOT=...")
  endif()

  add_library(gshmem_dep::${name} INTERFACE IMPORTED)
  target_include_directories(gshmem_dep::${name} INTERFACE "${GSHMEM_${upper}_INCLUDE_DIR}")
  target_link_libraries(gshmem_dep::${name} INTERFACE ${libraries})
endfunction()

_gshmem_find_dependency(pmix TITLE PMIx HEADER pmix.h LIBRARIES pmix DEBIAN libpmix-dev)
_gshmem_find_dependency(ucx TITLE UCX HEADER ucp/api/ucp.h LIBRARIES ucp ucs DEBIAN libucx-dev)

# The architectures of this machine's GPUs, else 90. A bare number also embeds PTX, which newer
# GPUs and the simulator run from.
function(_gshmem_default_architectures result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE present ERROR_QUIET)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code
    OUTPUT_VARIABLE supported ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${present}")
  string(REPLACE "." "" present "${present}")
  string(REGEX MATCHALL "[0-9]+" supported "${supported}")
  set(chosen "")
  foreach(architecture IN LISTS present)
    if(architecture IN_LIST supported AND NOT architecture IN_LIST chosen)
      list(APPEND chosen ${architecture})
    endif()
  endforeach()
  if(NOT chosen)
    set(chosen 90)
  endif()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

set(GSHMEM_HAVE_CUDA OFF)
if(GSHMEM_CUDA AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(GSHMEM_NVCC nvcc
    HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
    PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
  if(GSHMEM_NVCC)
    set(CMAKE_CUDA_COMPILER "${GSHMEM_NVCC}" CACHE FILEPATH "CUDA compiler" FORCE)
  endif()
endif()

if(NOT GSHMEM_CUDA)
  message(STATUS "gshmem: building for the host alone (GSHMEM_CUDA is OFF)")
elseif(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  message(STATUS "gshmem: building for the host alone (no nvcc found; for GPU support, "
    "set CMAKE_CUDA_COMPILER)")
else()
  if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(_gshmem_choose_architectures ON)
  endif()
  enable_language(CXX CUDA)
  if(_gshmem_choose_architectures)
    _gshmem_default_architectures(_gshmem_architectures)
    set(CMAKE_CUDA_ARCHITECTURES "${_gshmem_architectures}"
      CACHE STRING "GPU architectures of the tests and examples" FORCE)
  endif()
  find_package(CUDAToolkit REQUIRED)
  set(GSHMEM_HAVE_CUDA ON)
  message(STATUS "gshmem: building with CUDA ${CUDAToolkit_VERSION} "
    "(architectures: ${CMAKE_CUDA_ARCHITECTURES})")
endif()

# The library needs no C++ compiler, but its headers are tested with one.
if(PROJECT_IS_TOP_LEVEL AND NOT GSHMEM_HAVE_CUDA)
  check_language(CXX)
  if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
  endif()
endif()

function(gshmem_warnings target)
  set(host -Wall -Wextra)
  set(cuda -Xcompiler=-Wall,-Wextra)
  if(GSHMEM_WERROR)
    list(APPEND host -Werror)
    list(APPEND cuda -Xcompiler=-Werror --Werror=all-warnings)
  endif()
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX>:${host}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
endfunction()

if(PROJECT_IS_TOP_LEVEL)
  include("${CMAKE_CURRENT_LIST_DIR}/Testing.cmake")
endif()

# A fast path is a dozen instructions, so where they lie decides its speed. Skylake's CPUs decode
# a jump that touches a 32-byte boundary anew each time, which doubles the cost of a put.
function(gshmem_tune target)
  # A parent project with no build type would otherwise get an unoptimised library.
  if(NOT CMAKE_C_FLAGS MATCHES "(^| )-O")
    target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O3>)
  endif()
  include(CheckCCompilerFlag)
  foreach(flag IN ITEMS -falign-functions=64 -fno-plt -Wa,-mbranches-within-32B-boundaries)
    string(MAKE_C_IDENTIFIER "GSHMEM_HAVE${flag}" known)
    check_c_compiler_flag(${flag} ${known})
    if(${known})
      target_compile_options(${target} PRIVATE ${flag})
    endif()
  endforeach()
endfunction()
