// How a test program ends: at its first failed check, or with the line that the scripts count.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// Not abort: a failed check must not look like the crash that a control expects.
#define FAIL(format, ...) (fprintf(stderr, "FAILED: " format "\n", __VA_ARGS__), exit(1))
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s:%d: %s", __FILE__, __LINE__, #condition))

static inline int passed(void) {
  fputs("PASSED\n", stdout);
  return 0;
}
