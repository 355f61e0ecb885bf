# The Python package, as `cmake --install` lays it out for a wheel. scripts/test-python tests a real
# wheel, and PyTorch.
if(NOT TARGET _core)
  gshmem_add_skipped_test(python "GSHMEM_PYTHON is off")
  return()
endif()

set(site "${CMAKE_CURRENT_BINARY_DIR}/site")
add_test(NAME python.install COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}"
  --component python --prefix "${site}")
set_tests_properties(python.install PROPERTIES FIXTURES_SETUP python LABELS python)

get_directory_property(interpreter DIRECTORY "${PROJECT_SOURCE_DIR}/python" DEFINITION Python_EXECUTABLE)
function(python_job name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ENV")
  gshmem_add_job_test(NAME python.${name} LABELS python ${arg_UNPARSED_ARGUMENTS}
    ENV "PYTHONPATH=${site}" PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1 ${arg_ENV}
    COMMAND "${interpreter}" -m pytest -qx --color=no -p no:cacheprovider
      "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
endfunction()

python_job(package PES 3 PATHS p2p ucx)
python_job(package LAUNCHERS none)
python_job(jobs LAUNCHERS none)
python_job(mpi4py PES 3)
if(GSHMEM_HAVE_CUDA)
  python_job(kernels GPU PES 2)
endif()

get_directory_property(tests TESTS)
list(FILTER tests EXCLUDE REGEX "install")
set_tests_properties(${tests} PROPERTIES FIXTURES_REQUIRED python)
