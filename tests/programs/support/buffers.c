#include "buffers.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"

static void* driver;
static bool managed;

static void* driver_function(const char* name) {
  void* function = dlsym(driver, name);
  if (function == NULL) FAIL("the driver has no %s", name);
  return function;
}

#define CUDA(name, parameters, ...) CHECK(((int(*) parameters)driver_function(#name))(__VA_ARGS__) == 0)

void use_memory(const char* kind) {
  if (strcmp(kind, "host") == 0) return;
  managed = strcmp(kind, "managed") == 0;
  if (!managed && strcmp(kind, "device") != 0) FAIL("'%s' is no kind of memory", kind);
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == NULL) FAIL("%s", dlerror());
  void* context = NULL;
  CUDA(cuInit, (unsigned), 0);
  CUDA(cuDevicePrimaryCtxRetain, (void**, int), &context, 0);
  CUDA(cuCtxSetCurrent, (void*), context);
}

void* allocate(size_t bytes) {
  enum { attach_global = 1 };
  void* buffer = NULL;
  if (driver == NULL) {
    buffer = malloc(bytes);
  } else if (managed) {
    CUDA(cuMemAllocManaged, (void**, size_t, unsigned), &buffer, bytes, attach_global);
  } else {
    CUDA(cuMemAlloc_v2, (void**, size_t), &buffer, bytes);
  }
  CHECK(buffer != NULL);
  return buffer;
}

void write_buffer(void* buffer, const void* values, size_t bytes) {
  if (driver == NULL) {
    memcpy(buffer, values, bytes);
  } else {
    CUDA(cuMemcpyHtoD_v2, (void*, const void*, size_t), buffer, values, bytes);
    // Only the default stream: waiting for the context would finish a copy that the guard left queued.
    CUDA(cuStreamSynchronize, (void*), NULL);
  }
}

void read_buffer(void* values, const void* buffer, size_t bytes) {
  if (driver == NULL) {
    memcpy(values, buffer, bytes);
  } else {
    CUDA(cuMemcpyDtoH_v2, (void*, const void*, size_t), values, buffer, bytes);
  }
}

Values blank(void) {
  Values values;
  for (int i = 0; i < buffer_length; ++i) values.at[i] = -1;
  return values;
}

Values pattern(int number) {
  Values values;
  for (int i = 0; i < buffer_length; ++i) values.at[i] = (number + 1) * 10000 + i;
  return values;
}

Values message_from(int number) { return sum_of_patterns(number, 1); }

Values sum_of_patterns(int first, int count) {
  Values sum = blank();
  memset(sum.at, 0, message_length * sizeof(int));
  for (int number = first; number < first + count; ++number) {
    const Values term = pattern(number);
    for (int i = 0; i < message_length; ++i) sum.at[i] += term.at[i];
  }
  return sum;
}

int* new_buffer(Values values) {
  int* buffer = allocate(sizeof values);
  write_buffer(buffer, &values, sizeof values);
  return buffer;
}

void expect_buffer(const char* what, const int* buffer, Values expected) {
  Values actual;
  read_buffer(&actual, buffer, sizeof actual);
  for (int i = 0; i < buffer_length; ++i) {
    if (actual.at[i] != expected.at[i]) {
      FAIL("%s: element %d is %d, not %d", what, i, actual.at[i], expected.at[i]);
    }
  }
}
