add_test(NAME docs.links COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/links.py")
add_test(NAME docs.site COMMAND "${PROJECT_SOURCE_DIR}/scripts/docs")
set_tests_properties(docs.site PROPERTIES ENVIRONMENT "GSHMEM_BUILD_DIR=${PROJECT_BINARY_DIR}"
  FIXTURES_SETUP site)
add_test(NAME docs.search
  COMMAND grep -q gshmem_ulong_get_nbi_block "${PROJECT_BINARY_DIR}/site/searchindex.js")
set_tests_properties(docs.search PROPERTIES FIXTURES_REQUIRED site)
if(NOT GSHMEM_SIMULATOR_DIR OR NOT TARGET _core)
  gshmem_add_skipped_test(docs.pages "they need the simulator and the Python package")
  return()
endif()

# The pages are followed with the tree that tests/install has installed.
get_directory_property(python DIRECTORY "${PROJECT_SOURCE_DIR}/python" DEFINITION Python_EXECUTABLE)
get_filename_component(python_bin "${python}" DIRECTORY)
function(follow name)
  add_test(NAME docs.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/follow"
    "${PROJECT_BINARY_DIR}/tests/install/moved here" ${ARGN})
  set(settings "SIMULATOR=${GSHMEM_SIMULATOR_DIR}" "PYTHON_BIN=${python_bin}"
    "PYTHONPATH=${PROJECT_BINARY_DIR}/tests/python/site" PYTHONDONTWRITEBYTECODE=1)
  set_tests_properties(docs.${name} PROPERTIES FIXTURES_REQUIRED "installed;python"
    SKIP_RETURN_CODE 77 TIMEOUT 400 LABELS docs ENVIRONMENT "${settings}")
endfunction()

file(GLOB guides CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/*.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(guide IN LISTS guides)
  get_filename_component(name "${guide}" NAME_WE)
  follow(${name} "${guide}")
endforeach()
file(GLOB pages CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/docs"
  "${PROJECT_SOURCE_DIR}/docs/reference/*.md")
list(TRANSFORM pages PREPEND "${PROJECT_BINARY_DIR}/manual/")
follow(reference ${pages})
