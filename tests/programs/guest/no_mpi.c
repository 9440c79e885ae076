// Prints what a preloaded library could have disturbed before main, and exits with status 3.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static int entries_in(const char* path) {
  DIR* directory = opendir(path);
  CHECK(directory != NULL);
  int count = 0;
  while (readdir(directory) != NULL) ++count;
  closedir(directory);
  return count;
}

static void print_signals(void) {
  sigset_t blocked;
  CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction action;
    CHECK(sigaction(number, NULL, &action) == 0);
    if (action.sa_handler != SIG_DFL) printf("signal %d is handled or ignored\n", number);
    if (sigismember(&blocked, number)) printf("signal %d is blocked\n", number);
  }
}

static void print_environment(void) {
  for (char** variable = environ; *variable != NULL; ++variable) {
    if (strstr(*variable, "LD_PRELOAD=") != *variable) puts(*variable);
  }
}

int main(void) {
  printf("errno %d\n", errno);
  printf("dlerror %s\n", dlerror() != NULL ? "is set" : "is clear");
  printf("threads %d\n", entries_in("/proc/self/task"));
  printf("files %d\n", entries_in("/proc/self/fd"));
  printf("driver %s\n", dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != NULL ? "loaded" : "not loaded");
  print_signals();
  print_environment();
  return 3;
}
