add_test(NAME portability.aarch64 COMMAND Python3::Interpreter
  "${CMAKE_CURRENT_SOURCE_DIR}/cross_compile.py" aarch64-linux-gnu-gcc "${PROJECT_BINARY_DIR}")
set_tests_properties(portability.aarch64 PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)

add_library(hide_emulator MODULE hide_emulator.c) # for scripts/test-arm
gshmem_warnings(hide_emulator)
