// Stands in for a program with MPICH linked in statically: it holds one of MPICH's messages, and does its
// work at once.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  FILE* log = fopen(getenv("WORKER_LOG"), "a");
  if (log == NULL) return 1;
  fputs("work MPIR_Init_thread\n", log);
  return fclose(log);
}
