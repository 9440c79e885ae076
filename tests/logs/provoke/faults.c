// An MPI program that fails in the way that its arguments name: faults SCENARIO [FILE].
#undef NDEBUG

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <mpi.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "buffers.h"

enum { short_count = 100, long_count = 1 << 20, large_frame_bytes = 64 << 20 };

static int rank;
static const char* file_name;

// From here on this thread gets `error` from the system call, if its second argument has `value` under
// `mask`.
static void refuse(unsigned call, unsigned mask, unsigned value, unsigned error) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    perror("faults: cannot install the filter");
    exit(EXIT_FAILURE);
  }
}

static int* numbers(const char* memory, int count) {
  use_memory(memory);
  return allocate(count * sizeof(int));
}

static void pass_on(int* buffer, int sent, int received) {
  if (rank == 0) {
    MPI_Send(buffer, sent, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(buffer, received, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static MPI_File open_file(void) {
  MPI_File file;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, file_name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  return file;
}

static void write_file(const int* buffer) {
  MPI_File file = open_file();
  MPI_File_write_at(file, (MPI_Offset)rank * long_count * 4, buffer, long_count, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static void healthy(void) { pass_on(numbers("host", long_count), long_count, long_count); }

static void output(void) { write_file(numbers("host", long_count)); }

static void refused_copy(void) {
  refuse(SYS_process_vm_readv, 0, 0, EPERM);
  refuse(SYS_process_vm_writev, 0, 0, EPERM);
  healthy();
}

// ROMIO locks the range around a write with holes, unless data sieving is off.
static void refused_lock(void) {
  refuse(SYS_fcntl, ~0U, F_SETLKW, ENOSYS);
  MPI_File file = open_file();
  MPI_Datatype every_other;
  MPI_Type_vector(short_count, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  MPI_File_set_view(file, rank * 4L, MPI_INT, every_other, "native", MPI_INFO_NULL);
  MPI_File_write(file, numbers("host", short_count), short_count, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Type_free(&every_other);
}

static void gpu_short(void) { pass_on(numbers("device", short_count), short_count, short_count); }

static void gpu_long(void) { pass_on(numbers("device", long_count), long_count, long_count); }

static void gpu_output(void) { write_file(numbers("device", long_count)); }

static void truncated(void) { pass_on(numbers("host", short_count), short_count, 1); }

static void negative_count(void) { pass_on(&rank, -1, 1); }

static void bad_rank(void) { MPI_Send(&rank, 1, MPI_INT, 7, 0, MPI_COMM_WORLD); }

static void after_finalize(void) {
  MPI_Finalize();
  MPI_Barrier(MPI_COMM_WORLD);
}

static void deep_stack(void) {
  volatile char frame[large_frame_bytes];
  for (size_t at = sizeof frame; at > 0; --at) frame[at - 1] = 1;
}

static void null_pointer(void) {
  int* volatile nowhere = NULL;
  if (rank == 1) *nowhere = 1;  // NOLINT(clang-analyzer-core.NullDereference)
}

static void assertion(void) {
  const int density = -rank;
  assert(density >= 0);
}

static void own_abort(void) {
  if (rank == 0) return;
  (void)fputs("the input has no mesh section\n", stderr);
  MPI_Abort(MPI_COMM_WORLD, 3);
}

static void illegal_instruction(void) {
  if (rank == 1) __builtin_trap();
}

static void killed(void) {
  if (rank == 1) (void)raise(SIGKILL);
}

static void asleep(void) { pause(); }

static const struct {
  const char* name;
  void (*run)(void);
} scenarios[] = {
    {"healthy", healthy},
    {"output", output},
    {"refused-copy", refused_copy},
    {"refused-lock", refused_lock},
    {"gpu-short", gpu_short},
    {"gpu-long", gpu_long},
    {"gpu-output", gpu_output},
    {"truncated", truncated},
    {"negative-count", negative_count},
    {"bad-rank", bad_rank},
    {"after-finalize", after_finalize},
    {"deep-stack", deep_stack},
    {"null-pointer", null_pointer},
    {"assertion", assertion},
    {"own-abort", own_abort},
    {"illegal-instruction", illegal_instruction},
    {"killed", killed},
    {"asleep", asleep},
};

int main(int argc, char** argv) {
  for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; ++i) {
    if (strcmp(argv[1], scenarios[i].name) != 0) continue;
    file_name = argv[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    scenarios[i].run();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) puts("done");
    return MPI_Finalize();
  }
  (void)fputs("usage: faults SCENARIO [FILE]\n", stderr);
  return 2;
}
