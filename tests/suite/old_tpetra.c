// Stands for a program with a Tpetra from before the switch was renamed, linked in statically.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern char** environ;

int main(void) {
  const char* value = getenv("TPETRA_ASSUME_CUDA_AWARE_MPI");
  int names = 0;
  for (char** entry = environ; *entry != NULL; ++entry) names += strncmp(*entry, "TPETRA_", 7) == 0;
  printf("aware=%s names=%d\n", value != NULL ? value : "unset", names);
  return 0;
}
