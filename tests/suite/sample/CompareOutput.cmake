# As Trilinos runs its tests: a script starts JOB and looks at all that it printed.
execute_process(COMMAND ${JOB} OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE status)
if(NOT status EQUAL 0 OR NOT output STREQUAL "halo is right\n")
  message(FATAL_ERROR "${output}")
endif()
