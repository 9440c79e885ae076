# Adds links to the .deb, where shells and man look.
function(link_files from to)
  set(folder ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/${from})
  file(GLOB names RELATIVE ${folder} ${folder}/*)
  foreach(name IN LISTS names)
    file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/usr/${to})
    file(CREATE_LINK ${CPACK_PACKAGING_INSTALL_PREFIX}/${from}/${name} ${CPACK_TEMPORARY_DIRECTORY}/usr/${to}/${name}
         SYMBOLIC)
  endforeach()
endfunction()

link_files(bin bin)
link_files(share/doc share/doc)
link_files(share/man/man1 share/man/man1)
link_files(share/bash-completion/completions share/bash-completion/completions)
link_files(share/zsh/site-functions share/zsh/vendor-completions)
