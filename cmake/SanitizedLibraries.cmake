# Copies of the library for tests/sanitizers, in lib/asan and lib/tsan. They share this build's
# generated code and kernels. src/CMakeLists.txt includes this, as the sources' own flags hold only there.

function(_gshmem_sanitized_copy original sanitizer kind folder name)
  set(copy ${original}_${sanitizer})
  add_library(${copy} ${kind} EXCLUDE_FROM_ALL)
  foreach(property IN ITEMS SOURCES INCLUDE_DIRECTORIES INTERFACE_INCLUDE_DIRECTORIES
      COMPILE_DEFINITIONS LINK_LIBRARIES LINK_OPTIONS C_STANDARD C_VISIBILITY_PRESET PREFIX)
    get_target_property(value ${original} ${property})
    if(NOT value STREQUAL "value-NOTFOUND")
      set_property(TARGET ${copy} PROPERTY ${property} "${value}")
    endif()
  endforeach()
  target_include_directories(${copy} SYSTEM PRIVATE "${GSHMEM_PMIX_INCLUDE_DIR}")
  target_link_libraries(${copy} PUBLIC gshmem_sanitize_${sanitizer})
  set_target_properties(${copy} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/${sanitizer}/${folder}")
  add_dependencies(${copy} ${original})
endfunction()

function(_gshmem_sanitized_library sanitizer)
  add_library(gshmem_sanitize_${sanitizer} INTERFACE)
  target_compile_options(gshmem_sanitize_${sanitizer} INTERFACE
    ${ARGN} -Og -g1 -fno-omit-frame-pointer -UNDEBUG)
  target_link_options(gshmem_sanitize_${sanitizer} INTERFACE ${ARGN})
  _gshmem_sanitized_copy(gshmem ${sanitizer} SHARED "" gshmem)
  _gshmem_sanitized_copy(gshmem_ucx ${sanitizer} MODULE gshmem ucx)
  add_dependencies(gshmem_${sanitizer} gshmem_ucx_${sanitizer})
endfunction()

_gshmem_sanitized_library(asan -fsanitize=address,undefined -fno-sanitize-recover=all)
_gshmem_sanitized_library(tsan -fsanitize=thread -Wno-tsan)
