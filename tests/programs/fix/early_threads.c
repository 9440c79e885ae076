// Starts threads from a constructor that runs before the guard's, as OpenBLAS does.
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static void* rest(void* unused) {
  pause();
  return unused;
}

__attribute__((constructor)) static void start_threads(void) {
  for (int i = 0; i < 32; ++i) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, rest, NULL) == 0);
  }
  passed();
  fflush(stdout);
}
