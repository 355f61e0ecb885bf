# The reference, as Markdown in manual/reference and as man pages in manual/man3.
file(GLOB manual_sources CONFIGURE_DEPENDS docs/reference/*.md src/api/*.py src/api/*.ini
  src/api/tables/*.ini)
set(manual "${PROJECT_BINARY_DIR}/manual")
add_custom_command(OUTPUT manual.stamp
  COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/src/api/reference.py" "${manual}"
  COMMAND "${CMAKE_COMMAND}" -E touch manual.stamp
  DEPENDS ${manual_sources} COMMENT "Generating the reference" VERBATIM)
add_custom_target(gshmem_manual ALL DEPENDS manual.stamp)

install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" TYPE DOC PATTERN reference EXCLUDE)
install(DIRECTORY "${manual}/reference" DESTINATION "${CMAKE_INSTALL_DOCDIR}/docs")
# Each of the thousands of names is a link to its family's page.
install(DIRECTORY "${manual}/man3" TYPE MAN MESSAGE_NEVER)
