// serial_gpu_user MEMORY|openmp|ucx: a program without MPI that allocates that memory, or uses HSA as those
// do.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "buffers.h"
#include "check.h"

static void* hsa;

static void shut_down(void) { CHECK(((int (*)(void))dlsym(hsa, "hsa_shut_down"))() == 0); }

static void load_code(void) {
  enum { base_profile = 0, default_rounding = 0 };
  int (*create)(int, int, const char*, uint64_t*) = dlsym(hsa, "hsa_executable_create_alt");
  uint64_t executable = 0;
  CHECK(create(base_profile, default_rounding, NULL, &executable) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc > 1);
  const int is_openmp = strcmp(argv[1], "openmp") == 0;
  if (!is_openmp && strcmp(argv[1], "ucx") != 0) {
    use_memory(argv[1]);
    new_buffer(blank());
    return passed();
  }
  CHECK((hsa = dlopen("libhsa-runtime64.so.1", RTLD_NOW)) != NULL);
  CHECK(((int (*)(void))dlsym(hsa, "hsa_init"))() == 0);
  if (is_openmp) {
    load_code();
    atexit(shut_down);
  }
  return passed();
}
