# The project's own checks must be able to fail.
foreach(name IN ITEMS layers)
  add_test(NAME scripts.${name}
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
  set_tests_properties(scripts.${name} PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
endforeach()
