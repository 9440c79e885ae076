# What is installed beside the programs: the man page, the completions, the schema and the manual.
include(GNUInstallDirs)

install(FILES report.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/mpimedic)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The command prints the rest from its own options, so it must be able to run here.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()

# add_printed_file(NAME DESTINATION WORD...): what `mpimedic WORD...` prints.
function(add_printed_file name destination)
  add_custom_command(OUTPUT ${name} DEPENDS mpimedic COMMAND mpimedic ${ARGN} > ${name} VERBATIM)
  target_sources(manual PRIVATE ${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${destination})
endfunction()

add_custom_target(manual ALL)
add_printed_file(mpimedic.1 ${CMAKE_INSTALL_MANDIR}/man1 man-page)
add_printed_file(completions/mpimedic ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
add_printed_file(completions/_mpimedic ${CMAKE_INSTALL_DATADIR}/zsh/site-functions completion zsh)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/completions)
