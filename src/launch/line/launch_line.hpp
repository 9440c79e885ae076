// Finds the programs in a launcher's command line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launch/line/grammar.hpp"
#include "launch/line/options.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

struct ProgramWord {
  std::size_t index = 0;  // in the command
  ProgramSearch search;
};

// Where an option's value is: in a word of its own, or at the end of the option's. For an option without a
// value, where the option is.
struct OptionValue {
  Role role = Role::none;
  std::size_t index = 0;
  std::size_t offset = 0;

  std::string_view in(const Command& command) const {
    return std::string_view(command[index]).substr(offset);
  }
};

struct LaunchLine {
  std::vector<ProgramWord> programs;
  std::set<std::size_t> taken_over{};    // indexes of options that `exec` serves in the launcher's place
  std::vector<std::string> labels;       // patterns of line_label.hpp
  bool merges_output = false;            // the ranks' standard error arrives on standard output
  std::string errors_diverted_by{};      // the option that sends it anywhere else
  std::optional<std::uint64_t> ranks{};  // of all parts, where the line alone decides it
  std::vector<OptionValue> job_files{};  // they name more programs; see job_file.hpp
  std::vector<OptionValue> spectrum{};   // see spectrum.hpp
  bool forbids_mounts = false;
};

class UnknownOption : public Failure {
 public:
  UnknownOption(const Failure& failure, std::string_view option)
      : Failure(failure), option_(std::make_shared<std::string>(option)) {}
  const std::string& option() const { return *option_; }

 private:
  std::shared_ptr<const std::string> option_;  // an exception's copy must not throw
};

// A line that names no program is the launcher's to answer. Throws a Failure where the split would be a
// guess. Before it does so for an unknown option, it reads the help of `launcher`, if that names a program.
LaunchLine parse_launch_line(const Grammar& grammar, const Command& command,
                             const std::string& launcher = "");

// For a line that `run` cannot rewrite: the reason, then how to use `exec`.
Failure use_exec_instead(std::string_view reason, std::string_view launcher);

}  // namespace mpimedic::launch
