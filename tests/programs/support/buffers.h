// Buffers in host or GPU memory.
#pragma once

#include <stddef.h>

// Chooses "host", "device" or "managed" memory for all that follows. The last two load the runtime of
// MPIMEDIC_TEST_VENDOR: nvidia, which is the default, amd or intel.
void use_memory(const char* kind);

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
