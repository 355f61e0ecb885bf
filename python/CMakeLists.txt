# The Python package, which pip builds through pyproject.toml.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
enable_language(CXX)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE gshmem::gshmem ${CMAKE_DL_LIBS})
gshmem_warnings(_core)
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib"
  CXX_STANDARD 17 CXX_EXTENSIONS OFF)

# The package has its own library and headers. A wheel cannot hold links.
set(for_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS _core LIBRARY DESTINATION gshmem ${for_wheel})
install(FILES $<TARGET_FILE:gshmem> DESTINATION gshmem/lib RENAME libgshmem.so.0 ${for_wheel})
install(TARGETS gshmem_ucx LIBRARY DESTINATION gshmem/lib/gshmem ${for_wheel})
install(DIRECTORY ../include/ "${PROJECT_BINARY_DIR}/include/" ../kernels/gshmem
  DESTINATION gshmem/include ${for_wheel} FILES_MATCHING PATTERN "*.h" PATTERN "*.cuh")
install(DIRECTORY gshmem _gshmem_torch DESTINATION . ${for_wheel} PATTERN __pycache__ EXCLUDE)
