// Preloaded, this stands in for Spectrum MPI's CUDA hooks: it fails a process that has used the driver
// without MPI_Init.
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((destructor)) static void judge(void) {
  int (*ask)(int*) = dlsym(RTLD_DEFAULT, "PMPI_Initialized");
  int initialised = 1;
  if (ask != NULL && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL) ask(&initialised);
  if (initialised) return;
  fputs("stand-in hooks: CUDA was used without MPI_Init\n", stderr);
  _exit(1);
}
