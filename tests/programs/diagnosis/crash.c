// crash WAY [FILE]: the last rank dies in that way, or survives it, while the others wait for it.
// A comment names each line that a diagnosis must point to.
#include <assert.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "buffers.h"
#include "check.h"

enum { mebibyte = 1 << 20, page = 4096 };

static const char* file;
static int* volatile nowhere;
static volatile int zero;

static void store_nowhere(void) {
  *nowhere = 1;  // null
}

static void* fill_large_frame(void* unused) {
  char frame[64 * mebibyte];
  memset(frame, zero, sizeof frame);
  return frame[zero] == 0 ? unused : NULL;
}

static int descend(int depth) { return depth < zero ? 0 : descend(depth + 1) + zero; }

static void* map_page(int protection) {
  void* memory = mmap(NULL, page, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static void* in_thread(void* way) {
  ((void (*)(void))way)();
  return NULL;
}

static void start_thread(void* (*routine)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (size_t)2 * mebibyte);
  pthread_t thread;
  CHECK(pthread_create(&thread, &attributes, routine, argument) == 0);
  pthread_join(thread, NULL);
}

static void overflow(void) { fill_large_frame(NULL); }
static void overflow_thread(void) { start_thread(fill_large_frame, NULL); }
static void recurse(void) { descend(0); }
static void recurse_in_thread(void) { start_thread(in_thread, recurse); }
static void null_in_thread(void) { start_thread(in_thread, store_nowhere); }

// Its stack pointer is outside the thread's stack too.
static void null_in_coroutine(void) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = malloc(64 << 10), .ss_size = 64 << 10};
  makecontext(&context, store_nowhere, 0);
  setcontext(&context);
}

static void call_null(void) {
  ((void (*)(void))nowhere)();  // call
}

static void fail_assertion(void) {
  assert(zero == 1);  // assertion
}

static void trap(void) { __builtin_trap(); }

// No x86-64 processor has this opcode in 64-bit mode, and no other has these bits.
static void foreign_instruction(void) {
#ifdef __x86_64__
  __asm__(".byte 0x06");
#else
  __asm__(".long 0x00ffffff");
#endif
}

static char* map_file(size_t size, int* descriptor) {
  *descriptor = open(file, O_RDWR | O_CREAT, 0600);
  CHECK(*descriptor >= 0 && ftruncate(*descriptor, (off_t)size) == 0);
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static void truncate_mapped_file(void) {
  int descriptor = -1;
  char* memory = map_file(mebibyte, &descriptor);
  CHECK(ftruncate(descriptor, 0) == 0);
  memory[page] = 1;  // truncated
}

static void fill_mapped_file(void) {
  int descriptor = -1;
  memset(map_file((size_t)128 * mebibyte, &descriptor), 1, (size_t)128 * mebibyte);
}

static void read_gpu_memory(void) {
  use_memory("device");
  zero = *(int*)allocate(page);  // gpu
}

// A copy moves it to the GPU, from where the driver's handler of SIGSEGV brings it back.
static volatile int* shared_memory_on_gpu(void) {
  use_memory("managed");
  return new_buffer(pattern(0));
}

static long faults_of_children(void) {
  struct rusage usage;
  CHECK(getrusage(RUSAGE_CHILDREN, &usage) == 0);
  return usage.ru_minflt;
}

// The guard examines a fault in a child process.
static void read_shared_memory(void) {
  volatile int* shared = shared_memory_on_gpu();
  const long before = faults_of_children();
  CHECK(shared[1] == pattern(0).at[1]);
  CHECK(faults_of_children() == before);
}

static void read_shared_memory_then_crash(void) {
  read_shared_memory();
  store_nowhere();
}

static void take_signal_from_driver(void) {
  volatile int* shared = shared_memory_on_gpu();
  signal(SIGSEGV, SIG_DFL);
  zero = *shared;  // shared
}

// As ROCm's runtime does.
static void fault_on_gpu(void) {
  use_memory("device");
  fputs("Memory access fault by GPU node-2 (Agent handle: 0x5d1e20) on address 0x1000. Reason: Unknown.\n",
        stderr);
  abort();
}

// Rank 0 receives it, into host memory.
static void send(const void* buffer, int bytes) {
  MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);  // send
}

static void send_gpu_memory(int bytes) {
  use_memory("device");
  send(allocate(bytes), bytes);
}

static void send_small_gpu_buffer(void) { send_gpu_memory(800); }
static void send_large_gpu_buffer(void) { send_gpu_memory(8 * mebibyte); }
static void send_small_bad_buffer(void) { send((void*)0x10000000, 800); }
static void send_large_bad_buffer(void) { send((void*)0x10000000, 8 * mebibyte); }
static void send_to_no_rank(void) { MPI_Send(&file, 1, MPI_BYTE, 99, 0, MPI_COMM_WORLD); }

static void pass_on_then_send_to_no_rank(const char* memory) {
  use_memory(memory);
  MPI_Bcast(allocate(page), page, MPI_BYTE, 0, MPI_COMM_SELF);
  send_to_no_rank();
}

static void no_rank_after_device_memory(void) { pass_on_then_send_to_no_rank("device"); }
static void no_rank_after_managed_memory(void) { pass_on_then_send_to_no_rank("managed"); }

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
static void reduce_wrongly(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)in, (void)in_out, (void)count, (void)type;
  store_nowhere();
}

static void null_in_callback(void) {
  MPI_Op operation;
  MPI_Op_create(reduce_wrongly, 1, &operation);
  int numbers[2] = {1, 2};
  MPI_Reduce_local(&numbers[0], &numbers[1], 1, MPI_INT, operation);
}

static void call_abort(void) {
  MPI_Abort(MPI_COMM_WORLD, 7);  // abort
}

static void call_exit(void) { exit(3); }

static void say_handled(void) {
  if (write(STDOUT_FILENO, "HANDLED\n", 8) != 8) _exit(1);
}

static void exit_at_once(int signal) {
  say_handled();
  _exit(signal);
}

// As PETSc does.
static void abort_job(int signal) {
  say_handled();
  MPI_Abort(MPI_COMM_WORLD, signal);  // NOLINT(bugprone-signal-handler)
}

static void handle_with_exit(void) {
  signal(SIGSEGV, exit_at_once);
  store_nowhere();
}

static void handle_with_abort(void) {
  signal(SIGSEGV, abort_job);
  store_nowhere();
}

static sigjmp_buf retreat;

static void repair_or_retreat(int signal, siginfo_t* info, void* context) {
  (void)context;
  volatile char room[2 * mebibyte];
  room[0] = (char)signal;
  CHECK(room[0] == SIGSEGV);
  if (info->si_addr == NULL) siglongjmp(retreat, 1);
  mprotect(info->si_addr, page, PROT_READ | PROT_WRITE);
}

// As garbage collectors and virtual machines do.
static void survive(void) {
  struct sigaction action = {.sa_sigaction = repair_or_retreat, .sa_flags = SA_SIGINFO};
  struct sigaction before;
  CHECK(sigaction(SIGSEGV, &action, &before) == 0);
  for (volatile int round = 0; round < 100; ++round) {
    *(volatile int*)map_page(PROT_NONE) = 1;
    if (sigsetjmp(retreat, 1) == 0) store_nowhere();
  }
  CHECK(sigaction(SIGSEGV, &before, &action) == 0);
  CHECK(action.sa_sigaction == repair_or_retreat && (action.sa_flags & SA_ONSTACK) == 0);
}

static void survive_then_fail(void) {
  survive();
  fail_assertion();
}

static void repair_then_exit(void) {
  const struct sigaction action = {.sa_sigaction = repair_or_retreat, .sa_flags = SA_SIGINFO};
  CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
  *(volatile int*)map_page(PROT_NONE) = 1;
  _exit(2);
}

static void null_with_own_log(void) {
  CHECK(freopen(file, "w", stderr) != NULL);
  store_nowhere();
}

static void leave_early(void) { exit(0); }

// MPI's handler prints a backtrace there.
static void crash_a_fork(void) {
  const pid_t child = fork();
  if (child == 0) store_nowhere();
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGSEGV);
}

static void crash_a_child(void) {
  signal(SIGSEGV, SIG_DFL);
  crash_a_fork();
}

static const char* self;

// The tool is this program, which is linked to MPI, and it crashes before it would start that.
static void run_tool(void) {
  const pid_t child = fork();
  if (child == 0) _exit(execlp("sh", "sh", "-c", "\"$0\" as_tool; exit $?", self, NULL));
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 128 + SIGSEGV);
}

static void run_tool_then_overflow(void) {
  run_tool();
  overflow();
}

static void run_tool_then_exit(void) {
  run_tool();
  call_exit();
}

static void crash_a_fork_then_abort(void) {
  crash_a_fork();
  call_abort();
}

static void do_nothing(void) {}

#define WAY(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*go)(void);
} ways[] = {WAY(store_nowhere),
            WAY(overflow),
            WAY(overflow_thread),
            WAY(recurse),
            WAY(recurse_in_thread),
            WAY(null_in_thread),
            WAY(null_in_coroutine),
            WAY(call_null),
            WAY(fail_assertion),
            WAY(trap),
            WAY(foreign_instruction),
            WAY(truncate_mapped_file),
            WAY(fill_mapped_file),
            WAY(read_gpu_memory),
            WAY(read_shared_memory),
            WAY(read_shared_memory_then_crash),
            WAY(take_signal_from_driver),
            WAY(fault_on_gpu),
            WAY(send_small_gpu_buffer),
            WAY(send_large_gpu_buffer),
            WAY(send_small_bad_buffer),
            WAY(send_large_bad_buffer),
            WAY(send_to_no_rank),
            WAY(no_rank_after_device_memory),
            WAY(no_rank_after_managed_memory),
            WAY(null_in_callback),
            WAY(call_abort),
            WAY(call_exit),
            WAY(handle_with_exit),
            WAY(handle_with_abort),
            WAY(survive),
            WAY(survive_then_fail),
            WAY(crash_a_child),
            WAY(repair_then_exit),
            WAY(null_with_own_log),
            WAY(leave_early),
            WAY(run_tool),
            WAY(run_tool_then_overflow),
            WAY(run_tool_then_exit),
            WAY(crash_a_fork),
            WAY(crash_a_fork_then_abort),
            WAY(do_nothing)};

int main(int argc, char** argv) {
  CHECK(argc > 1);
  if (strcmp(argv[1], "as_tool") == 0) store_nowhere();
  self = argv[0];
  MPI_Init(&argc, &argv);
  file = argv[2];
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1) {
    size_t way = 0;
    while (strcmp(ways[way].name, argv[1]) != 0) CHECK(++way < sizeof ways / sizeof *ways);
    ways[way].go();
    if (rank != 0) send(NULL, 0);
  } else if (rank == 0) {
    static char message[8 * mebibyte];
    MPI_Recv(message, sizeof message, MPI_BYTE, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  puts("PASSED");
  return 0;
}
