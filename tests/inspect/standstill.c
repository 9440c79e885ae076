// standstill WAY: one rank holds the others up in that way, or the job only looks like that and ends once the
// file `go` exists. Each rank writes its process id to pid.RANK first. A comment names each line that a
// report must point to.
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "buffers.h"

#if __has_attribute(noclone)
#define NAMED __attribute__((noinline, noclone)) static
#else
#define NAMED __attribute__((noinline)) static
#endif

static int rank;
static volatile double error = 1;
static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

static int may_go(void) { return access("go", F_OK) == 0; }

NAMED void iterate(void) {
  while (rank == 1 && error > 1e-9) continue;  // iterate
}

static void iterate_late(void) {
  for (int i = 0; i < 10; ++i) CHECK(usleep(20000) == 0 && MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS);
  iterate();
}

NAMED void* relock(void* unused) {
  CHECK(pthread_mutex_lock(&table) == 0);
  if (rank == 1) CHECK(pthread_mutex_lock(&table) == 0);  // relock
  return unused;
}

static void relock_here(void) { relock(NULL); }

static void relock_in_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, relock, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

NAMED void ask_user(void) {
  if (rank == 0) CHECK(getchar() == 'y');  // ask_user
}

NAMED void open_pipe(void) {
  if (rank == 1) CHECK(mkfifo("pipe", 0600) == 0 && open("pipe", O_RDONLY) < 0);  // open_pipe
}

static const char endless_kernel[] =
    ".version 6.3\n.target sm_50\n.address_size 64\n"
    ".visible .entry endless() {\n.reg .b64 %now;\nagain:\nmov.u64 %now, %globaltimer;\nbra again;\n}\n";

NAMED void await_gpu(void) {
  if (rank != 1) return;
  use_memory("device");
  void* module = NULL;
  void* kernel = NULL;
  DRIVER(cuModuleLoadData, (void**, const void*), &module, endless_kernel);
  DRIVER(cuModuleGetFunction, (void**, void*, const char*), &kernel, module, "endless");
  DRIVER(cuLaunchKernel, (void*, int, int, int, int, int, int, int, void*, void**, void**), kernel, 1, 1, 1,
         1, 1, 1, 0, NULL, NULL, NULL);
  DRIVER(cuStreamSynchronize, (void*), NULL);  // await_gpu
}

NAMED void extend_alone(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  if (rank == 1) CHECK(MPI_File_set_size(file, 1 << 16) == MPI_SUCCESS);  // extend_alone
  int size = 0;
  if (rank != 1) MPI_Recv(&size, 1, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

NAMED void exchange(void) {
  for (int done = 0; !done;) {
    done = may_go();
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
}

// Each rank spends nearly all its time in the same place as one that is stuck.
NAMED void uneven_steps(void) {
  for (int done = 0; !done;) {
    for (int i = 0; rank == 1 && i < 20000000; ++i) error = error * 0.5 + i;
    done = may_go();
    MPI_Bcast(&done, 1, MPI_INT, 1, MPI_COMM_WORLD);
  }
}

NAMED void compute_alone(void) {
  while (!may_go()) {
    for (int i = 0; i < 20000000; ++i) error += i;
  }
}

NAMED void poll_for_work(void) {
  for (int done = 0, round = 0; !done; ++round) {
    MPI_Request request;
    if (rank == 1) usleep(100000);
    done = may_go();
    MPI_Ibcast(&done, 1, MPI_INT, 1, MPI_COMM_WORLD, &request);
    for (int has_ended = 0; !has_ended;) MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
    error = round;
  }
}

NAMED void write_alone(void) {
  static const char block[1 << 16];
  const int file = open("results", O_WRONLY | O_CREAT, 0600);
  while (rank == 1 && !may_go()) CHECK(pwrite(file, block, sizeof block, 0) > 0 && usleep(10000) == 0);
}

// A stop in the middle of such a call makes it return early.
NAMED void read_blocks(void) {
  static char block[4 << 20];
  const int file = open("/dev/urandom", O_RDONLY);
  while (!may_go()) CHECK(read(file, block, sizeof block) == sizeof block);
}

NAMED void wait_for_writer(void) {
  // NOLINTNEXTLINE(bugprone-command-processor): programs do wait for such a child
  if (rank == 1) CHECK(system("until [ -e go ]; do echo step >>results; sleep 0.1; done") == 0);
}

static volatile sig_atomic_t signals;
static void count_signal(__attribute__((unused)) int number) { signals = signals + 1; }

// Linux breaks some of these calls off when a tracer stops the thread, and a tracer can lose a signal.
NAMED void notice_tracing(void) {
  const int events = epoll_create1(0);
  CHECK(signal(SIGRTMIN, count_signal) != SIG_ERR);
  for (int round = 1; !may_go(); ++round) {
    struct epoll_event event;
    CHECK(epoll_wait(events, &event, 1, 1) == 0);
    CHECK(usleep(100) == 0);
    sigset_t none;
    sigemptyset(&none);
    CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, 100000}) < 0 && errno == EAGAIN);
    CHECK(raise(SIGRTMIN) == 0 && signals == round);
  }
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } ways[] = {{"iterate", iterate},
              {"iterate_late", iterate_late},
              {"relock", relock_here},
              {"relock_in_thread", relock_in_thread},
              {"ask_user", ask_user},
              {"open_pipe", open_pipe},
              {"await_gpu", await_gpu},
              {"extend_alone", extend_alone},
              {"exchange", exchange},
              {"uneven_steps", uneven_steps},
              {"compute_alone", compute_alone},
              {"poll_for_work", poll_for_work},
              {"write_alone", write_alone},
              {"read_blocks", read_blocks},
              {"wait_for_writer", wait_for_writer},
              {"notice_tracing", notice_tracing}};
  CHECK(argc == 2);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  char name[32];
  snprintf(name, sizeof name, "pid.%d", rank);
  FILE* file = fopen(name, "w");
  CHECK(file != NULL && fprintf(file, "%d\n", getpid()) > 0 && fclose(file) == 0);
  for (size_t i = 0; i < sizeof ways / sizeof *ways; ++i) {
    if (strcmp(argv[1], ways[i].name) == 0) ways[i].run();
  }
  MPI_Barrier(MPI_COMM_WORLD);  // barrier
  MPI_Finalize();
  return passed();
}
