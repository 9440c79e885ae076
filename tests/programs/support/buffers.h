// Buffers in host or GPU memory.
#pragma once

#include <stddef.h>

#include "check.h"

// Chooses "host", "device" or "managed" memory for all that follows. The last two load the runtime of
// MPIMEDIC_TEST_VENDOR: nvidia, which is the default, amd, amd-hsa (HSA without HIP) or intel.
void use_memory(const char* kind);
// Turns to this vendor for all that follows, and starts its runtime the first time.
void use_vendor(const char* name);

// A function of the runtime in use, and a call of it that must succeed.
void* driver_function(const char* name);
#define DRIVER(name, parameters, ...) CHECK(((int(*) parameters)driver_function(#name))(__VA_ARGS__) == 0)

void* allocate(size_t bytes);
void write_buffer(void* buffer, const void* values, size_t bytes);
void read_buffer(void* values, const void* buffer, size_t bytes);

// The rest is for buffers of `buffer_length` ints. Messages are shorter, so that stray writes show.
enum { buffer_length = 1024, message_length = 1000 };

typedef struct {
  int at[buffer_length];
} Values;

Values blank(void);

// No two elements of any two patterns are equal.
Values pattern(int number);

// Blank, but for a message's length of the pattern.
Values message_from(int number);

// Blank, but for a message's length of the sum of `count` patterns, from number `first` on.
Values sum_of_patterns(int first, int count);

int* new_buffer(Values values);
void expect_buffer(const char* what, const int* buffer, Values expected);
