// Finds a function by its name, as programs do that adapt to their MPI at run time.
#pragma once

#include <dlfcn.h>

#include "check.h"

static inline void* find(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == NULL) FAIL("nothing defines %s", name);
  return function;
}
