include_directories(harness)

foreach(folder IN ITEMS harness launch gpusim host start exits faults property gpu rdma abi headers compat
    python examples models sanitizers portability docs scripts bundle install)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()

if(TARGET gpusim)
  add_dependencies(simulator gpusim)
endif()
