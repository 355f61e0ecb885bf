# A project that knows only NVSHMEM.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_CUDA_ARCHITECTURES 90)
project(ring LANGUAGES CXX CUDA)

find_package(NVSHMEM 3.3 REQUIRED)
add_executable(ring ring.cu)
set_target_properties(ring PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RUNTIME_LIBRARY Shared)
target_link_libraries(ring PRIVATE nvshmem::nvshmem_host nvshmem::nvshmem_device)
