# Most of the time that a file takes to compile and to lint goes into its headers. So the files of these targets
# are compiled together, and their private names must differ.
function(compile_as_one)
  set_target_properties(${ARGN} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()
