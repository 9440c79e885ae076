#include "guard/direct/node.hpp"

#include <dlfcn.h>

#include <bit>
#include <mutex>
#include <unordered_map>

#include "abi/pmpi.hpp"
#include "guard/direct/doorway.hpp"
#include "guard/process/immortal.hpp"
#include "guard/staging/host_pool.hpp"

namespace mpimedic::guard::direct {
namespace {

struct Node {
  struct Introduction {
    bool made = false;
    std::uint64_t wishes = 0;
  };

  SharedFile file;
  std::mutex mutex;
  Doorway doorway;
  std::unordered_map<int, Introduction> introductions;
  std::unordered_map<int, Peer> peers;
};

void* library_with(const char* name) {
  Dl_info library{};
  return dladdr(abi::next_definition(name), &library) != 0 ? library.dli_fbase : nullptr;
}

// It may send messages of its own, which would not be numbered in their order.
bool profiler_is_behind() {
  for (const char* name :
       {"PMPI_Send", "PMPI_Isend", "PMPI_Recv", "PMPI_Irecv", "PMPI_Sendrecv", "PMPI_Start"}) {
    if (library_with(name) != library_with(name + 1)) return true;
  }
  return false;
}

}  // namespace

const char* join_node(const JobName& job) {
  int rank = 0;
  int size = 0;
  pmpi::Comm_rank(abi::predefined().comm_world, &rank);
  pmpi::Comm_size(abi::predefined().comm_world, &size);
  if (size == 1) return nullptr;
  abi::HandleSlot parent;
  pmpi::Comm_get_parent(parent.address());
  if (parent.get() != abi::predefined().comm_null)
    return "launchers do not tell a spawned job from its parent";
  const std::optional<std::uint64_t> name = job.for_rank(rank, size);
  if (!name) return "this launcher does not tell its job from others";
  if (!pmpi::Status_set_elements_x) return "this MPI lacks MPI_Status_set_elements_x";
  if (profiler_is_behind()) return "a profiler stands between the guard and MPI; preload it before the guard";

  Node& node = immortal<Node>();
  void* board = node.file.add(sizeof(Board)) ? map_shared(node.file.descriptor(), 0, sizeof(Board)) : nullptr;
  if (board == nullptr) return "no shared memory could be made; `ulimit -f` counts it as a file";
  if (!node.doorway.open(*name, rank)) return "no socket could be opened for the other ranks of the node";
  host_pool().share_through(node.file);
  detail::own_board = static_cast<Board*>(board);
  duties::set(duties::numbering, true);
  return nullptr;
}

void leave_node() {
  Node& node = immortal<Node>();
  const std::lock_guard lock(node.mutex);
  node.doorway.close();
}

bool introduce_to(int rank) {
  Node& node = immortal<Node>();
  const std::lock_guard lock(node.mutex);
  Node::Introduction& introduction = node.introductions[rank];
  // A rank that does not answer may still be starting. More likely it never will, so the tries thin out.
  if (!introduction.made && std::has_single_bit(++introduction.wishes))
    introduction.made = node.doorway.hand_over(node.file.descriptor(), rank);
  return introduction.made;
}

const Peer* find_peer(int rank) {
  Node& node = immortal<Node>();
  const std::lock_guard lock(node.mutex);
  while (!node.peers.contains(rank)) {
    std::optional<Doorway::Visitor> visitor = node.doorway.next_visitor();
    if (!visitor) return nullptr;
    if (void* board = map_shared(visitor->file.get(), 0, sizeof(Board))) {
      node.peers.try_emplace(visitor->rank, Peer{visitor->file, static_cast<Board*>(board)});
    } else {
      visitor->file.close();
    }
  }
  return &node.peers.at(rank);
}

}  // namespace mpimedic::guard::direct
