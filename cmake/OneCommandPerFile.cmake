# cmake -DFROM=compile_commands.json -DTO=DIR -P OneCommandPerFile.cmake
# Writes DIR/compile_commands.json with one command for each of the project's C and C++ files, and DIR/files.txt.
# Where there is a choice it takes the newest MPI's, whose header enables the most code.
cmake_minimum_required(VERSION 3.22)

file(READ ${FROM} database)
string(REGEX MATCHALL "{\n[^\n]*\n[^\n]*\n[^\n]*\n(  \"output[^\n]*\n)?}" entries "${database}")
set(files)
foreach(entry IN LISTS entries)
  string(JSON file GET "${entry}" file)
  if(file MATCHES "/CMakeFiles/" OR NOT file MATCHES "\\.(c|cpp)$")
    continue()
  endif()
  if(NOT file IN_LIST files)
    list(APPEND files ${file})
  elseif(NOT entry MATCHES "\\.mpich5\\.")
    continue()
  endif()
  set("command_for_${file}" "${entry}")
endforeach()

set(kept)
foreach(file IN LISTS files)
  list(APPEND kept "${command_for_${file}}")
endforeach()
list(JOIN kept ",\n" kept)
list(JOIN files "\n" files)
file(WRITE ${TO}/compile_commands.json "[\n${kept}\n]\n")
file(WRITE ${TO}/files.txt "${files}\n")
