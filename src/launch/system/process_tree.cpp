#include "launch/system/process_tree.hpp"

#include <map>

#include "record/system.hpp"

namespace mpimedic::launch {

std::vector<pid_t> all_processes() { return record::numbers_in("/proc"); }

std::vector<record::ProcessStatus> descendants_of(pid_t root) {
  std::multimap<pid_t, record::ProcessStatus> children;
  for (const pid_t process : all_processes()) {
    if (auto status = record::process_status(process)) children.emplace(status->parent, *status);
  }
  std::vector<record::ProcessStatus> found;
  const auto add_children = [&](pid_t parent) {
    while (auto child = children.extract(parent)) found.push_back(std::move(child.mapped()));
  };
  add_children(root);
  for (std::size_t next = 0; next < found.size();) add_children(found[next++].process.id);
  return found;
}

}  // namespace mpimedic::launch
