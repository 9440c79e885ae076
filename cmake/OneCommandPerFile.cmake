# cmake -DFROM=compile_commands.json -DTO=DIR -P OneCommandPerFile.cmake
# Writes DIR/compile_commands.json with one command for each of the project's C and C++ files. Where there is a choice
# it takes the newest MPI's, whose header enables the most code. DIR/files.txt lists what covers them all: files
# that are compiled as one appear there as one.
cmake_minimum_required(VERSION 3.22)

# Fills the list `names`, and entry_for_NAME and file_for_NAME.
function(offer names name file entry)
  if(NOT name IN_LIST ${names})
    set(${names} ${${names}} ${name} PARENT_SCOPE)
  elseif(NOT entry MATCHES "\\.mpich5\\.")
    return()
  endif()
  set(entry_for_${name} "${entry}" PARENT_SCOPE)
  set(file_for_${name} ${file} PARENT_SCOPE)
endfunction()

file(READ ${FROM} database)
string(REGEX MATCHALL "{\n[^\n]*\n[^\n]*\n[^\n]*\n(  \"output[^\n]*\n)?}" entries "${database}")
foreach(entry IN LISTS entries)
  string(JSON file GET "${entry}" file)
  if(file MATCHES "/Unity/")
    file(SHA1 ${file} contents)
    offer(units ${contents} ${file} "${entry}")
    file(STRINGS ${file} includes REGEX "^#include")
    list(TRANSFORM includes REPLACE "^#include \"(.*)\"$" "\\1")
    foreach(part IN LISTS includes)
      string(REPLACE ${file} ${part} entry_for_part "${entry}")
      offer(parts part:${part} ${part} "${entry_for_part}")
    endforeach()
  elseif(file MATCHES "\\.(c|cpp)$" AND NOT file MATCHES "/CMakeFiles/")
    offer(sources ${file} ${file} "${entry}")
  endif()
endforeach()

# The long ones come first, so that the cores finish together.
foreach(name IN LISTS units sources)
  list(APPEND kept "${entry_for_${name}}")
  list(APPEND files ${file_for_${name}})
endforeach()
foreach(name IN LISTS parts)
  if(NOT file_for_${name} IN_LIST sources)
    list(APPEND kept "${entry_for_${name}}")
  endif()
endforeach()
list(JOIN kept ",\n" kept)
list(JOIN files "\n" files)
file(WRITE ${TO}/compile_commands.json "[\n${kept}\n]\n")
file(WRITE ${TO}/files.txt "${files}\n")
