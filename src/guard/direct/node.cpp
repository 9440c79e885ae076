#include "guard/direct/node.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "abi/pmpi.hpp"
#include "device/deferred.hpp"
#include "guard/direct/socket.hpp"
#include "guard/ledger/thread_calls.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/output.hpp"
#include "record/format.hpp"
#include "record/settings.hpp"

namespace mpimedic::guard::direct {
namespace {

void* library_with(const char* name) {
  Dl_info library{};
  return dladdr(abi::next_definition(name), &library) != 0 ? library.dli_fbase : nullptr;
}

// It would see other calls than the program has made, and may send messages of its own.
bool profiler_is_behind() {
  for (const char* name :
       {"PMPI_Send", "PMPI_Isend", "PMPI_Recv", "PMPI_Irecv", "PMPI_Sendrecv", "PMPI_Start"}) {
    if (library_with(name) != library_with(name + 1)) return true;
  }
  return false;
}

}  // namespace

bool Node::join(bool quietly) {
  if (has_joined()) return true;
  const std::lock_guard lock(mutex_);
  if (job_ && !std::exchange(has_decided_, true)) untold_obstacle_ = set_up();
  const char* obstacle = quietly ? nullptr : std::exchange(untold_obstacle_, nullptr);
  if (obstacle != nullptr && record::is_first_on_node())
    write_note(Line("direct messages are off, so GPU messages are staged: %s", obstacle));
  return has_joined();
}

bool Node::can_find_peers() {
  const std::lock_guard lock(mutex_);
  return name_ != 0 || (job_ && find_name() == nullptr);
}

const char* Node::find_name() {
  int rank = 0;
  int size = 0;
  pmpi::Comm_rank(abi::predefined().comm_world, &rank);
  pmpi::Comm_size(abi::predefined().comm_world, &size);
  abi::HandleSlot parent;
  pmpi::Comm_get_parent(parent.address());
  if (parent.get() != abi::predefined().comm_null)
    return "launchers do not tell a spawned job from its parent";
  const std::optional<std::uint64_t> name = job_->for_rank(rank, size);
  if (!name) return "the launcher sets no variable by which the ranks of this job could find each other";
  if (!pmpi::Status_set_elements_x) return "this MPI lacks MPI_Status_set_elements_x";
  if (profiler_is_behind()) return "a profiler stands between the guard and MPI; preload it before the guard";
  name_ = *name;
  return nullptr;
}

const char* Node::set_up() {
  if (const char* obstacle = find_name()) return obstacle;
  int rank = 0;
  pmpi::Comm_rank(abi::predefined().comm_world, &rank);
  SharedFile& file = file_.emplace();
  void* board = file.add(sizeof(Board)) ? map_shared(file.descriptor(), 0, sizeof(Board)) : nullptr;
  if (board == nullptr) return "no shared memory could be made; `ulimit -f` counts it as a file";
  Socket listener;
  if (!listener.bind({name_, "rank", static_cast<std::uint64_t>(rank)}) ||
      listen(listener.get(), SOMAXCONN) != 0)
    return "no socket could be opened for the other ranks of the node";
  listener_ = KeptFile(listener.release());

  const auto wake = [this] {
    if (const int descriptor = listener_.get(); descriptor >= 0) shutdown(descriptor, SHUT_RDWR);
  };
  if (!thread_.start(
          "mpimedic-node", [this] { serve(); }, wake)) {
    listener_.close();
    return "no thread could be started";
  }
  host_pool().share_through(file);
  stream.set_job(name_);
  board_ = static_cast<Board*>(board);
  return nullptr;
}

void Node::serve() {
  for (bool shares_gpu_memory = true; thread_.is_wanted();) {
    pollfd asked{listener_.get(), POLLIN, 0};
    const int timeout_ms = shares_gpu_memory ? 10 : 100;
    if (poll(&asked, 1, timeout_ms) == 1 && thread_.is_wanted()) {
      const Socket link(accept4(asked.fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      // Out of descriptors, it would be asked again at once.
      link.get() >= 0 ? link.send_file(file_->descriptor()) : void(poll(nullptr, 0, timeout_ms));
    }
    if (has_joined()) attempt([&] { shares_gpu_memory = let_go_of_freed_memory(); });
    stream.end_if_idle();
  }
}

// Ranks that free their buffers often reset their devices next, and no thread may use one during that. So a
// mapping is closed while this rank is in MPI, or once a reset would be over.
bool Node::let_go_of_freed_memory() {
  using namespace std::chrono_literals;
  const bool has_exports = exports.drop_freed(board());
  const GpuMappings::State mappings = gpu_mappings.state();
  const auto now = std::chrono::steady_clock::now();
  if (mappings != GpuMappings::State::some_stale && !spare_buffers.has_unused()) {
    last_without_stale_ = now;
  } else if (now - last_without_stale_ > 300ms ||
             std::ranges::any_of(ledger::thread_calls(), &ledger::ThreadCall::inside)) {
    gpu_mappings.close_stale();
    spare_buffers.free_unused();
    device::start_deferred();
    last_without_stale_ = now;
  }
  return has_exports || mappings != GpuMappings::State::none;
}

void Node::leave() {
  const std::lock_guard lock(mutex_);
  has_decided_ = true;
  if (!has_joined()) return;
  if (thread_.stop()) listener_.close();
  exports.drop_all(board());
  gpu_mappings.close_stale(true);
  spare_buffers.free_unused(true);
  stream.end();
}

const Peer* Node::find_peer(int rank, bool insists) {
  constexpr std::uint64_t longest_pause = 256;
  const std::lock_guard lock(mutex_);
  Contact& contact = contacts_[rank];
  if (contact.peer) return &*contact.peer;
  if (!insists) ++contact.tries;
  if (!insists && !std::has_single_bit(contact.tries) && contact.tries % longest_pause != 0) return nullptr;
  const Socket link;
  if (!link.connect({name_, "rank", static_cast<std::uint64_t>(rank)})) return nullptr;
  KeptFile file(link.receive_file());
  void* board = map_shared(file.get(), 0, sizeof(Board));
  if (board == nullptr) return file.close(), nullptr;
  return &contact.peer.emplace(Peer{file, static_cast<Board*>(board)});
}

bool Node::is_first_wait_for(int rank) {
  const std::lock_guard lock(mutex_);
  return !std::exchange(contacts_[rank].was_waited_for, true);
}

}  // namespace mpimedic::guard::direct
