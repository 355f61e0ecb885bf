cmake_minimum_required(VERSION 3.22)
project(gshmem VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "OpenSHMEM 1.6 with a GPU-resident symmetric heap")

include(cmake/Toolchain.cmake)

add_subdirectory(src)
add_subdirectory(nvshmem)
add_subdirectory(tools)
option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
if(PROJECT_IS_TOP_LEVEL AND NOT BUILD_TESTING)
  add_subdirectory(tests/gpusim)
elseif(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
include(cmake/Install.cmake)
