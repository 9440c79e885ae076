// serial_gpu_user MEMORY|openmp|ucx: a program without MPI that allocates that memory, or uses HSA as those
// do.
#include <stdint.h>
#include <string.h>

#include "buffers.h"

static void shut_down(void) { DRIVER(hsa_shut_down, (void), ); }

int main(int argc, char** argv) {
  CHECK(argc > 1);
  if (strcmp(argv[1], "ucx") == 0) {
    use_vendor("amd-hsa");
  } else if (strcmp(argv[1], "openmp") == 0) {
    uint64_t executable = 0;
    use_vendor("amd-hsa");
    DRIVER(hsa_executable_create_alt, (int, int, const char*, uint64_t*), 0, 0, NULL, &executable);
    atexit(shut_down);
  } else {
    use_memory(argv[1]);
    new_buffer(blank());
  }
  return passed();
}
