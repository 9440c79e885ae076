// Finds the names of users in a job's output, and masks them.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace mpimedic::diagnose {

class UserNames {
 public:
  // From home and scratch paths, NAME@HOST and USER=NAME.
  void learn(std::string_view text);
  void add(std::string_view name);

  // Replaces each name that is known, or that `text` itself gives away, with "USER".
  std::string masked(std::string_view text) const;

 private:
  std::set<std::string, std::less<>> names_;  // in lower case
};

}  // namespace mpimedic::diagnose
