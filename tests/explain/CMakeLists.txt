find_program(MPIMEDIC_PYTHON python3 REQUIRED)
add_test(NAME explain.command
  COMMAND ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py $<TARGET_FILE:mpimedic>)
set_tests_properties(explain.command PROPERTIES LABELS cli TIMEOUT 120)

file(GLOB casebooks CONFIGURE_DEPENDS ../logs/recorded/*.txt ../logs/composed/*.txt)
set(wrapped ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/wrapped_test.py $<TARGET_FILE:mpimedic>)
add_test(NAME explain.wrapped COMMAND ${wrapped} 61 ${casebooks})
add_test(NAME explain.wrapped-more COMMAND ${wrapped} 16 ${casebooks})
set_tests_properties(explain.wrapped-more PROPERTIES LABELS full)
