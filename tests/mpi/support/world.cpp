#include "mpi/support/world.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "record/writing.hpp"

namespace mpimedic::test {
namespace {

std::array<char, 2048> watched{};

unsigned patience_in_seconds() {
  const char* setting = std::getenv("MPIMEDIC_TEST_PATIENCE");
  return setting == nullptr ? 60 : std::stoi(setting);
}

// The controls pass on this line, so it must not be split by another rank's, nor dropped by the launcher.
void report_end(const char* how) {
  const std::array parts{iovec{const_cast<char*>(how), std::strlen(how)},
                         iovec{watched.data(), std::strlen(watched.data())}};
  if (writev(STDERR_FILENO, parts.data(), parts.size()) > 0) record::wait_until_read(STDERR_FILENO);
}

void report_and_die(int signal) {
  report_end(signal == SIGALRM ? "HANG: " : "CRASH: ");
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// A failed assertion inside MPI ends the process this way.
void report_early_exit() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0) report_end("EXIT: ");
}

Library identify_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string_view version = text.data();
  if (version.starts_with("Intel")) return Library::intel_mpi;
  const std::size_t digit = version.find_first_of("0123456789");
  const bool old = digit != std::string_view::npos && version[digit] <= '4';
  if (version.starts_with("Open MPI")) return old ? Library::open_mpi_4 : Library::open_mpi_5;
  if (version.starts_with("MPICH")) return old ? Library::mpich_4 : Library::mpich_5;
  return Library::other;
}

}  // namespace

int rank(MPI_Comm comm) {
  int result = 0;
  MPI_Comm_rank(comm, &result);
  return result;
}

int ranks(MPI_Comm comm) {
  int result = 0;
  MPI_Comm_size(comm, &result);
  return result;
}

int peers(MPI_Comm comm) {
  int inter = 0;
  MPI_Comm_test_inter(comm, &inter);
  if (inter == 0) return ranks(comm);
  int result = 0;
  MPI_Comm_remote_size(comm, &result);
  return result;
}

int next_rank() { return (rank() + 1) % ranks(); }
int previous_rank() { return (rank() + ranks() - 1) % ranks(); }

bool on_all_ranks(bool condition) {
  int all = condition ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  return all != 0;
}

bool on_any_rank(bool condition) { return !on_all_ranks(!condition); }

int error_class(int code) {
  int result = MPI_SUCCESS;
  MPI_Error_class(code, &result);
  return result;
}

Library library() {
  static const Library identified = identify_library();
  return identified;
}

bool is_open_mpi() { return library() == Library::open_mpi_4 || library() == Library::open_mpi_5; }

bool like_mpich_4() { return library() == Library::mpich_4 || library() == Library::intel_mpi; }

Communicator Communicator::duplicate(MPI_Comm original) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(original, &copy);
  return Communicator(copy);
}

Communicator Communicator::between_first_and_rest() {
  const bool first = rank() == 0;
  MPI_Comm split = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, first ? 0 : 1, 0, &split);
  const Communicator side(split);
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, first ? 1 : 0, 0, &inter);
  return Communicator(inter);
}

AttachedBuffer::AttachedBuffer() {
  static std::array<char, 4 << 20> space;
  MPI_Buffer_attach(space.data(), space.size());
}

AttachedBuffer::~AttachedBuffer() {
  void* address = nullptr;
  int size = 0;
  MPI_Buffer_detach(&address, &size);
}

void abort_job(const std::string& reason) {
  std::fflush(stdout);
  std::fprintf(stderr, "FAILED: %s%s\n", watched.data(), reason.c_str());
  // Unlike MPI_Abort, this lets every launcher pass on the last output before it ends the other ranks.
  std::_Exit(EXIT_FAILURE);
}

void catch_crashes() {
  static bool is_done = false;
  if (std::exchange(is_done, true)) return;
  for (const int signal : {SIGALRM, SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) std::signal(signal, report_and_die);
}

void watch(const std::string& activity) {
  static const int own_rank = [] {
    catch_crashes();
    std::atexit(report_early_exit);
    return rank();
  }();
  std::snprintf(watched.data(), watched.size(), "rank %d in %s\n", own_rank, activity.c_str());
  alarm(patience_in_seconds());
}

}  // namespace mpimedic::test
