# The project's own checks must be able to fail.
foreach(name IN ITEMS layers skips)
  add_test(NAME scripts.${name}
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
  set_tests_properties(scripts.${name} PROPERTIES
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CTEST=${CMAKE_CTEST_COMMAND}")
endforeach()

add_test(NAME layers COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/scripts/layers.py"
  "${PROJECT_BINARY_DIR}")
