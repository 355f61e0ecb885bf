foreach(part IN ITEMS targets run)
  add_test(NAME bundle.${part}
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${part}.py")
endforeach()
