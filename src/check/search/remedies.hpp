// The settings that `check` tries, as data.
#pragma once

#include <map>
#include <set>
#include <string_view>

#include "check/launches/change.hpp"
#include "record/cells.hpp"

namespace mpimedic::check {

// What has failed.
enum class Topic { launch, start, messages, one_sided, files, gpu };

// What is known of the setup. Signs are "openmpi", "openmpi4" or "openmpi5" and the other MPIs' ids, the
// causes that are suspected, and "gpu:VENDOR", "ucx", "gpu-built", "gpu-on", "gpu-off", "srun",
// "spectrum-launcher" and "several-nodes".
struct Circumstances {
  std::set<std::string, std::less<>> signs;
  std::map<std::string, std::string> variables;
  std::string writable_directory = "/tmp";
  std::string cray_gtl{};
};

struct Remedy {
  std::string_view cause;  // that its success shows; empty if it shows none
  Changes changes;
  bool is_for_transport = false;  // it changes only how plain GPU data travels

  bool can_help(const record::Cell& cell) const;
};

// In the order to try them, and without the changes that would change nothing.
std::vector<Remedy> remedies_for(Topic topic, const Circumstances& circumstances);

}  // namespace mpimedic::check
