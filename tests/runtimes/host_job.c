// A job on host memory in a process with GPU runtimes. It takes the steps that its arguments name, in order:
//   LIBRARY.so.N                                     loads it
//   hsa_init, hipInit, zeInit, zeInitDrivers, zesInit   calls that, and prints its result
//   MPI_Init, exchange
// Each exchange fails if a runtime tries to start meanwhile.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "ring.h"

static atomic_int starts;

// A start without a GPU leaves no other trace: HSA, and so HIP, reads one of these, and Intel's loader the
// other.
char* getenv(const char* name) {
  starts += strcmp(name, "HSA_ENABLE_SDMA") == 0 || strcmp(name, "ZE_ENABLE_ALT_DRIVERS") == 0;
  const size_t length = strlen(name);
  for (char** entry = environ; entry != NULL && *entry != NULL; ++entry) {
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  }
  return NULL;
}

static void start_runtime(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == NULL) FAIL("there is no %s", name);
  const struct {
    uint32_t type;
    const void* next;
    uint32_t kinds;
  } gpu_drivers = {0x20021, NULL, 1};
  uint32_t count = 0;
  const int before = starts;
  const int result = strcmp(name, "zeInitDrivers") == 0
                         ? ((int (*)(uint32_t*, void**, const void*))function)(&count, NULL, &gpu_drivers)
                         : ((int (*)(unsigned))function)(0);
  printf("%s gave %#x, %s\n", name, result, starts > before ? "in a start" : "without a start");
}

static int* mapped_copy(Values values) {
  int* buffer = mmap(NULL, sizeof values, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(buffer != MAP_FAILED);
  return memcpy(buffer, &values, sizeof values);
}

// The guard knows the heap without asking, so only mapped memory brings it to a runtime.
static void exchange(void) {
  const Ring ring = ring_of(MPI_COMM_WORLD);
  exchange_and_sum(ring);
  const int* sent = mapped_copy(pattern(ring.rank));
  int* received = mapped_copy(blank());
  MPI_Sendrecv(sent, message_length, MPI_INT, ring.right, 0, received, buffer_length, MPI_INT, ring.left, 0,
               ring.comm, MPI_STATUS_IGNORE);
  expect_buffer("MPI_Sendrecv", received, message_from(ring.left));
  MPI_Request request;
  MPI_Iallreduce(sent, received, message_length, MPI_INT, MPI_SUM, ring.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect_buffer("MPI_Iallreduce", received, sum_of_patterns(0, ring.size));
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  CHECK(starts == 0);
  for (int i = 1; i < argc; ++i) {
    const int before = starts;
    if (strcmp(argv[i], "MPI_Init") == 0) {
      MPI_Init(NULL, NULL);
    } else if (strcmp(argv[i], "exchange") == 0) {
      exchange();
    } else if (strstr(argv[i], ".so") != NULL) {
      if (dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL) == NULL) FAIL("%s", dlerror());
    } else {
      start_runtime(argv[i]);
      continue;
    }
    if (starts != before) FAIL("a runtime started during %s", argv[i]);
  }
  const int before = starts;
  MPI_Finalize();
  CHECK(starts == before);
  return passed();
}
