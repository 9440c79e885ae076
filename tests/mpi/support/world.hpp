// The job that a test runs in, and the MPI that it runs on.
#pragma once

#include <mpi.h>

#include <string>

// Open MPI has these calls of MPI 4 while it still claims MPI 3.1.
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAVE_MPI_4_CALLS 1
#else
#define HAVE_MPI_4_CALLS 0
#endif
#define HAVE_LARGE_COUNTS (MPI_VERSION >= 4)

// The large-count form of a call if `large`, and if this MPI has it.
#if HAVE_LARGE_COUNTS
#define CALL_EITHER(large, call, ...) ((large) ? call##_c(__VA_ARGS__) : call(__VA_ARGS__))
#else
#define CALL_EITHER(large, call, ...) (static_cast<void>(large), call(__VA_ARGS__))
#endif

namespace mpimedic::test {

int rank(MPI_Comm comm = MPI_COMM_WORLD);
int ranks(MPI_Comm comm = MPI_COMM_WORLD);
// The size of the remote group of an intercommunicator, else ranks().
int peers(MPI_Comm comm);

// Neighbours on the ring of all ranks.
int next_rank();
int previous_rank();

bool on_all_ranks(bool condition);
bool on_any_rank(bool condition);

int error_class(int code);

// As the library itself says: Intel MPI runs programs built with MPICH's headers.
enum class Library { open_mpi_4, open_mpi_5, mpich_4, mpich_5, intel_mpi, other };
Library library();
bool is_open_mpi();
// MPICH 4.0 or Intel MPI, which shares many of its faults.
bool like_mpich_4();

// Owns a communicator.
class Communicator {
 public:
  static Communicator duplicate(MPI_Comm original);
  // Rank 0 on one side, all others on the other.
  static Communicator between_first_and_rest();

  explicit Communicator(MPI_Comm handle) : handle_(handle) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() { MPI_Comm_free(&handle_); }

  operator MPI_Comm() const { return handle_; }

 private:
  MPI_Comm handle_;
};

// Gives buffered sends their space, for a scope.
class AttachedBuffer {
 public:
  AttachedBuffer();
  AttachedBuffer(const AttachedBuffer&) = delete;
  AttachedBuffer& operator=(const AttachedBuffer&) = delete;
  ~AttachedBuffer();
};

[[noreturn]] void abort_job(const std::string& reason);

// Ends the job, naming `activity`, if this process crashes or if it is not called again within a minute
// (or MPIMEDIC_TEST_PATIENCE seconds).
void watch(const std::string& activity);
// The first `watch` does this. It must come before Level Zero starts, whose handler of SIGSEGV has to be the
// later one.
void catch_crashes();

}  // namespace mpimedic::test
