# Where scripts/install-extras puts AMD's and Intel's own software: NAME_include and NAME_lib for each of these.
set(gpu_runtimes_in_ci debian conda-forge)

ask_mpis(root root)
set(root ${root}/gpu-runtimes)
foreach(name debian newest-headers intel-driver)
  set(${name}_include ${root}/${name}/usr/include)
  set(${name}_lib ${root}/${name}/usr/lib/x86_64-linux-gnu)
endforeach()
foreach(name conda-forge level-zero-1.21)
  set(${name}_include ${root}/${name}/include)
  set(${name}_lib ${root}/${name}/lib)
endforeach()
