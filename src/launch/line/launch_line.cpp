#include "launch/line/launch_line.hpp"

#include <fmt/core.h>

#include "launch/line/line_label.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::string_view next_program = ":";

std::size_t count_values(Takes takes, std::string_view first_value) {
  switch (takes) {
    case Takes::nothing: return 0;
    case Takes::one: return 1;
    case Takes::two: return 2;
    case Takes::assignment: return contains(first_value, "=") ? 1 : 2;
    case Takes::optional_library: return contains(first_value, ".so") ? 1 : 0;
  }
  return 0;
}

class Parser {
 public:
  Parser(const Grammar& grammar, const Command& command) : grammar_(grammar), command_(command) {}

  LaunchLine parse() {
    while (at_ < command_.size()) read_part();
    for (ProgramWord& program : line_.programs) {
      std::string& path = program.search.before_path;
      if (grammar_.shares_search_path && path.empty()) path = latest_path_;
    }
    return line_;
  }

 private:
  std::string_view word() const { return at_ < command_.size() ? std::string_view(command_[at_]) : ""; }
  bool in_part() const { return at_ < command_.size() && word() != next_program; }

  // Options, the program and its arguments, and the ":" after them.
  void read_part() {
    part_path_.clear();
    while (word().starts_with('-')) {
      if (grammar_.ends_options && word() == "--") {
        ++at_;
        break;
      }
      read_option();
    }
    if (in_part()) line_.programs.push_back({at_, {part_path_, grammar_.searches_here}});
    while (in_part()) ++at_;
    ++at_;
  }

  void read_option() {
    const std::string_view option = word();
    const std::optional<OptionMatch> match = match_option(grammar_, option);
    if (!match) {
      throw use_exec_instead(
          fmt::format("unknown option '{}' for {}, so it is not certain which word is the program", option,
                      grammar_.name),
          command_.front());
    }
    const std::size_t first = at_++;
    const std::string_view value = match->attached_value.value_or(word());
    const std::size_t values = count_values(match->takes, value);
    at_ += match->attached_value && values > 0 ? values - 1 : values;
    apply(match->role, option, value);
    if (match->role == Role::search_path && grammar_.joins_search_path) {
      for (std::size_t index = first; index < at_; ++index) line_.taken_over.insert(index);
    }
  }

  void apply(Role role, std::string_view option, std::string_view value) {
    switch (role) {
      case Role::none: break;
      case Role::search_path: latest_path_ = part_path_ = value; break;
      case Role::labels_lines: line_.labels = hydra_labels(); break;
      case Role::label_pattern: line_.labels.emplace_back(value); break;
      case Role::merges_output: line_.merges_output = true; break;
      case Role::output_choices: line_.merges_output |= contains(value, "merge"); break;
      case Role::job_file:
        throw Failure(fmt::format(
            "'{}' takes the programs from a file, which `mpimedic run` does not rewrite; put `mpimedic exec` "
            "before each program in that file, and start {} directly",
            option, command_.front()));
      case Role::needs_program:
        throw Failure(fmt::format(
            "'{}' would act on the `mpimedic exec` that goes before the program, and not on the program; "
            "leave that option out",
            option));
    }
  }

  const Grammar& grammar_;
  const Command& command_;
  std::size_t at_ = 1;
  std::string part_path_;
  std::string latest_path_;
  LaunchLine line_;
};

}  // namespace

LaunchLine parse_launch_line(const Grammar& grammar, const Command& command) {
  return Parser(grammar, command).parse();
}

Failure use_exec_instead(std::string_view reason, std::string_view launcher) {
  return Failure(
      fmt::format("{}; put `mpimedic exec` before the program yourself: {} ... mpimedic exec PROGRAM ...",
                  reason, launcher));
}

}  // namespace mpimedic::launch
