// Windows, and epochs in which every rank accesses the next rank's window.
#pragma once

#include <mpi.h>

#include <functional>
#include <string_view>
#include <vector>

#include "mpi/support/driver.hpp"

namespace mpimedic::test {

// Owns a window of all ranks. Displacements count bytes.
class Window {
 public:
  enum Locks { may_lock, no_locks };

  static Window dynamic(Locks locks = may_lock);

  Window(void* base, MPI_Aint size, Locks locks = may_lock);
  explicit Window(MPI_Win handle) : handle_(handle) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { MPI_Win_free(&handle_); }

  operator MPI_Win() const { return handle_; }

 private:
  MPI_Win handle_ = MPI_WIN_NULL;
};

// Each way to synchronise is named for the call that sets it apart.
enum class Sync { fence, wait, test, unlock, unlock_all, flush, flush_all, flush_local, flush_local_all };

std::vector<Sync> every_sync();
const char* name_of(Sync sync);
inline bool is_passive(Sync sync) { return sync >= Sync::unlock; }

// `completed` runs the moment that the origin's buffers are the program's again. Peers see what was stored in
// the window before this call, and the window holds what they wrote after it.
void run_epoch(
    Sync sync, MPI_Win window, const std::function<void()>& operations,
    const std::function<void()>& completed = [] {});

// Runs the operations under an exclusive lock, and synchronises nothing else.
void with_lock(int target, MPI_Win window, const std::function<void()>& operations);

bool cpu_reads(const void* address);
// Then a dynamic window takes it as it is.
bool cpu_reads_device_memory();

// Then windows cannot expose managed memory as it is.
inline bool managed_memory_moves_by_signal() { return std::string_view(driver::runtime().name()) == "intel"; }

}  // namespace mpimedic::test
