#include "probe/topology.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "probe/node.hpp"

namespace mpimedic::probe {
namespace {

template <class Value>
std::vector<Value> gather_from(const Group& group, const Value& own) {
  std::vector<Value> all(group.size);
  const Handle bytes = abi::predefined().byte_type;
  mpi::Allgather(&own, sizeof own, bytes, all.data(), sizeof own, bytes, group.comm);
  return all;
}

Group split(const Group& group, int colour, int key) {
  abi::HandleSlot comm;
  mpi::Comm_split(group.comm, colour, key, comm.address());
  return Group::of(comm.get());
}

}  // namespace

Topology Topology::find() {
  Topology topology;
  topology.world = Group::of(abi::predefined().comm_world);
  const std::size_t own = std::hash<std::string>()(node_identity());
  const std::vector<std::size_t> nodes = gather_from(topology.world, own);
  topology.first_on_node = static_cast<int>(std::ranges::find(nodes, own) - nodes.begin());
  topology.node = split(topology.world, topology.first_on_node, 0);
  topology.across = split(topology.world, 0, topology.node.rank);
  return topology;
}

int cross_memory_error(const Group& node) {
  struct Target {
    long process;
    void* address;
  };
  static char shown = 0;
  const Target next = gather_from(node, Target{getpid(), &shown})[node.next()];
  char seen = 0;
  const iovec to{&seen, 1};
  const iovec from{next.address, 1};
  return process_vm_readv(static_cast<pid_t>(next.process), &to, 1, &from, 1, 0) == 1 ? 0 : errno;
}

}  // namespace mpimedic::probe
