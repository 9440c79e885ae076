#include "mpi/rma_io/window.hpp"

#include <unistd.h>

#include <array>
#include <stdexcept>

#include "mpi/support/buffer.hpp"
#include "mpi/support/world.hpp"

namespace mpimedic::test {
namespace {

// Calls MPI_Win_post or MPI_Win_start for one peer.
void open_for(int peer, decltype(MPI_Win_post) open, MPI_Win window) {
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Group one = MPI_GROUP_NULL;
  MPI_Win_get_group(window, &everyone);
  MPI_Group_incl(everyone, 1, &peer, &one);
  open(one, 0, window);
  MPI_Group_free(&one);
  MPI_Group_free(&everyone);
}

void run_posted_epoch(Sync sync, MPI_Win window, const std::function<void()>& operations,
                      const std::function<void()>& completed) {
  open_for(previous_rank(), MPI_Win_post, window);
  open_for(next_rank(), MPI_Win_start, window);
  operations();
  MPI_Win_complete(window);
  completed();
  if (sync == Sync::wait) {
    MPI_Win_wait(window);
  } else {
    for (int done = 0; done == 0;) MPI_Win_test(window, &done);
  }
}

// Returns false if `sync` has no flush.
bool flush_as(Sync sync, MPI_Win window) {
  switch (sync) {
    case Sync::flush: MPI_Win_flush(next_rank(), window); return true;
    case Sync::flush_all: MPI_Win_flush_all(window); return true;
    case Sync::flush_local: MPI_Win_flush_local(next_rank(), window); return true;
    case Sync::flush_local_all: MPI_Win_flush_local_all(window); return true;
    default: return false;
  }
}

void run_passive_epoch(Sync sync, MPI_Win window, const std::function<void()>& operations,
                       const std::function<void()>& completed) {
  // The portable way for a target to bring the two copies of its window together.
  const auto lock_own_window = [window] { with_lock(rank(), window, [] {}); };
  const bool all = sync == Sync::unlock_all || sync == Sync::flush_all || sync == Sync::flush_local_all;
  lock_own_window();
  MPI_Barrier(MPI_COMM_WORLD);
  all ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, window);
  operations();
  const bool flushed = flush_as(sync, window);
  if (flushed) completed();
  all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(next_rank(), window);
  if (!flushed) completed();
  MPI_Barrier(MPI_COMM_WORLD);
  lock_own_window();
  // A window must not be locked while a peer opens an active epoch on it.
  MPI_Barrier(MPI_COMM_WORLD);
}

MPI_Info new_hints(Window::Locks locks) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  if (locks == Window::no_locks) MPI_Info_set(info, "no_locks", "true");
  return info;
}

}  // namespace

Window Window::dynamic(Locks locks) {
  MPI_Info info = new_hints(locks);
  MPI_Win handle = MPI_WIN_NULL;
  MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &handle);
  MPI_Info_free(&info);
  return Window(handle);
}

Window::Window(void* base, MPI_Aint size, Locks locks) {
  MPI_Info info = new_hints(locks);
  MPI_Win_create(base, size, 1, info, MPI_COMM_WORLD, &handle_);
  MPI_Info_free(&info);
}

std::vector<Sync> every_sync() {
  return {Sync::fence, Sync::wait,      Sync::test,        Sync::unlock,         Sync::unlock_all,
          Sync::flush, Sync::flush_all, Sync::flush_local, Sync::flush_local_all};
}

const char* name_of(Sync sync) {
  constexpr std::array names{"Win_fence",     "Win_wait",        "Win_test",
                             "Win_unlock",    "Win_unlock_all",  "Win_flush",
                             "Win_flush_all", "Win_flush_local", "Win_flush_local_all"};
  return names.at(static_cast<std::size_t>(sync));
}

void run_epoch(Sync sync, MPI_Win window, const std::function<void()>& operations,
               const std::function<void()>& completed) {
  if (is_passive(sync)) {
    run_passive_epoch(sync, window, operations, completed);
  } else if (sync == Sync::fence) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    operations();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    completed();
  } else {
    run_posted_epoch(sync, window, operations, completed);
  }
}

void with_lock(int target, MPI_Win window, const std::function<void()>& operations) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
  operations();
  MPI_Win_unlock(target, window);
}

bool cpu_reads(const void* address) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw std::runtime_error("no pipe");
  const bool readable = write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return readable;
}

bool cpu_reads_device_memory() {
  // Too large to share a page with an attached region.
  static const bool reads = cpu_reads(Buffer(Memory::device, 3 << 20).data());
  return reads;
}

}  // namespace mpimedic::test
