# add_scratch_test(NAME FILE [CLASS ...] [FULL] [MPIS ...] [NEEDS FILE ...] [ENV A=B ...])
#
# add_program_test for a Python file that uses this folder. Debian's own Python has its jsonschema.
include(${CMAKE_CURRENT_LIST_DIR}/../programs/support/ProgramTests.cmake)

function(add_scratch_test name file)
  cmake_parse_arguments(PARSE_ARGV 2 own FULL "" "MPIS;NEEDS;ENV")
  if(own_FULL)
    set(options FULL)
  endif()
  if(own_MPIS)
    list(APPEND options MPIS ${own_MPIS})
  endif()
  add_program_test(${name} ${options} NEEDS /usr/lib/python3/dist-packages/jsonschema ${own_NEEDS}
    ENV PYTHONPATH=${CMAKE_CURRENT_FUNCTION_LIST_DIR} ${own_ENV}
    COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${file} -v -b ${own_UNPARSED_ARGUMENTS})
endfunction()
