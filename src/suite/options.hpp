// What the user asks of `mpimedic test`.
#pragma once

#include <string>
#include <vector>

#include "launch/system/posix.hpp"
#include "suite/modes/switches.hpp"

namespace mpimedic::suite {

struct SuiteOptions {
  std::string build = ".";
  std::string output = "mpimedic-test";
  std::vector<Mode> modes{};
  std::vector<UsersSetting> settings{};
  // As ctest's -L and -R take them.
  std::string gpu_label = "^([Gg][Pp][Uu]|[Cc][Uu][Dd][Aa]|[Hh][Ii][Pp]|[Rr][Oo][Cc][Mm])$";
  std::string gpu_tests{};
  std::string build_name{};  // empty for the project's
  bool submit = false;
  std::string submit_url{};  // empty for the project's
  std::vector<std::string> rules{};
  launch::Command ctest_words{};
  bool keeps_standard_output = false;  // ctest's then goes to standard error
};

}  // namespace mpimedic::suite
