#include "launch/line/launch_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "launch/line/launcher_help.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::string_view next_program = ":";

bool is_binding(std::string_view word) {
  return is_listed(word.substr(0, word.find_first_of(",:=")),
                   "auto automatic bandwidth cycle default latency none off on v vv width");
}

std::size_t count_values(Takes takes, std::string_view first_value) {
  switch (takes) {
    case Takes::nothing:
    case Takes::attached_only: return 0;
    case Takes::one: return 1;
    case Takes::two: return 2;
    case Takes::assignment: return contains(first_value, "=") ? 1 : 2;
    case Takes::optional_library: return contains(first_value, ".so") ? 1 : 0;
    case Takes::optional_binding: return is_binding(first_value) ? 1 : 0;
  }
  return 0;
}

// srun's and Flux's names for "back to the launcher".
bool is_default_destination(std::string_view value) { return is_listed(value, "all ALL kvs"); }

class Parser {
 public:
  Parser(const Grammar& grammar, const Command& command, const std::string& launcher)
      : grammar_(grammar), command_(command), launcher_(launcher) {}

  LaunchLine parse() {
    LaunchLine line = read_line();
    if (doubted_option_.empty()) return line;
    // What was taken for its value may have been a program that only the nodes have.
    const auto is_found = [this](const auto& program) {
      return program.index < command_.size() && find_program(command_[program.index], {"", true});
    };
    if (line.programs.empty() || !std::ranges::all_of(line.programs, is_found))
      throw UnknownOption(unknown(doubted_option_), doubted_option_);
    return line;
  }

 private:
  LaunchLine read_line() {
    if (!grammar_.subcommand.empty() && !read_subcommand()) return line_;
    for (const auto& [name, role] : grammar_.variables) {
      if (const auto value = environment_value(name); !value.empty()) apply(name, {role, 0}, value);
    }
    while (at_ < command_.size()) read_part();
    for (ProgramWord& program : line_.programs) {
      std::string& path = program.search.before_path;
      if (grammar_.shares_search_path && path.empty()) path = latest_path_;
    }
    line_.errors_diverted_by = error_option_.value_or(output_option_);
    if (ranks_ > 0 && ranks_are_known_) line_.ranks = ranks_;
    return line_;
  }

  struct Part {
    std::string path;
    std::map<Role, std::optional<std::uint32_t>> counts;  // nothing for a range, or a word such as ALL_HOSTS
    bool program_is_file = false;
    bool has_line_file = false;
  };

  std::string_view word() const { return at_ < command_.size() ? std::string_view(command_[at_]) : ""; }
  bool in_part() const { return at_ < command_.size() && (grammar_.has_one_part || word() != next_program); }

  // flux [-v] [mini] run. False if the line ends before it.
  bool read_subcommand() {
    while (is_listed(word(), "-h --help -p --parent -r --root -v --verbose -V --version mini")) ++at_;
    if (at_ >= command_.size()) return false;
    if (word() != grammar_.subcommand) {
      throw use_exec_instead(
          fmt::format("`mpimedic run` knows `{}`, but not `{} {}`", grammar_.name, command_.front(), word()),
          command_.front());
    }
    ++at_;
    return true;
  }

  // Options, the program and its arguments, and the ":" after them.
  void read_part() {
    part_ = {};
    while (word().starts_with('-')) {
      if (grammar_.ends_options && word() == "--") {
        ++at_;
        break;
      }
      read_option();
    }
    if (in_part() && part_.program_is_file) {
      line_.job_files.push_back({Role::multi_prog, at_});
    } else if (in_part()) {
      line_.programs.push_back({at_, {part_.path, grammar_.searches_here}});
    }
    count_part();
    while (in_part()) ++at_;
    ++at_;
  }

  void count_part() {
    std::optional<std::uint64_t> ranks;
    if (grammar_.one_rank_per_group) part_.counts.try_emplace(Role::ranks_per_group, 1);
    if (const auto total = part_.counts.find(Role::ranks); total != part_.counts.end()) {
      ranks = total->second;
    } else if (const auto groups = part_.counts[Role::groups], each = part_.counts[Role::ranks_per_group];
               groups && each) {
      ranks = std::uint64_t{*groups} * *each;
    }
    ranks_ += ranks.value_or(0);
    ranks_are_known_ &= ranks.value_or(0) > 0 && !part_.has_line_file;
  }

  void read_option() {
    const std::string_view option = word();
    const std::size_t first = at_++;
    std::optional<OptionMatch> match = match_option(grammar_, option);
    if (!match) {
      const std::optional<Takes> takes = ask_launcher(grammar_, launcher_, option, std::string(word()));
      if (!takes) throw UnknownOption(unknown(option), option);
      if (takes == Takes::one && grammar_.help != Help::exact) doubted_option_ = option;
      match = OptionMatch{*takes, Role::none, std::nullopt};
    }
    const std::size_t values = count_values(match->takes, match->attached_value.value_or(word()));
    OptionValue value{match->role, first};
    if (match->attached_value) {
      value.offset = option.size() - match->attached_value->size();
    } else if (values > 0) {
      value.index = at_;
    }
    at_ += match->attached_value && values > 0 ? values - 1 : values;
    if (value.index >= command_.size()) return;

    for (const Role role : match->earlier_roles) apply(option, {role, first}, option);
    apply(option, value, value.in(command_));
    if (match->role == Role::search_path && grammar_.joins_search_path) {
      for (std::size_t index = first; index < at_; ++index) line_.taken_over.insert(index);
    }
  }

  Failure unknown(std::string_view option) const {
    const bool could_attach = grammar_.spelling != Spelling::mpi && option.starts_with("--");
    return use_exec_instead(
        fmt::format("unknown option '{}' for {}, so it is not certain which word is the program{}", option,
                    grammar_.name, could_attach ? " (if it takes a value, attach that with =)" : ""),
        command_.front());
  }

  void expect_labels() {
    line_.labels.insert(line_.labels.end(), grammar_.labels.begin(), grammar_.labels.end());
  }

  // -o output.stderr.path=FILE, or the same as --setattr=shell.options.output.stderr.path=FILE.
  void apply_flux_setting(std::string_view setting) {
    const auto [key, value] = assignment_in(setting);
    if (key.ends_with("output.stdout.path")) output_option_ = setting;
    if (key.ends_with("output.stderr.path")) error_option_ = setting;
    if (key.ends_with("output.stderr.type")) error_option_ = is_default_destination(value) ? "" : setting;
  }

  void apply(std::string_view option, const OptionValue& place, std::string_view value) {
    switch (place.role) {
      case Role::none: break;
      case Role::search_path: latest_path_ = part_.path = value; break;
      case Role::ranks:
      case Role::groups:
      case Role::ranks_per_group: part_.counts[place.role] = parse_number<std::uint32_t>(value); break;
      case Role::one_rank: part_.counts[Role::ranks] = 1; break;
      case Role::labels_lines: expect_labels(); break;
      case Role::label_pattern: line_.labels.emplace_back(value); break;
      case Role::merges_output: line_.merges_output = true; break;
      case Role::output_choices: line_.merges_output |= contains(value, "merge"); break;
      case Role::output_mode:
        if (value == "prepended") expect_labels();
        if (value == "individual") output_option_ = option;
        break;
      case Role::output_file: output_option_ = is_default_destination(value) ? "" : option; break;
      case Role::error_file: error_option_ = is_default_destination(value) ? "" : option; break;
      case Role::flux_setting: apply_flux_setting(value); break;
      case Role::multi_prog: part_.program_is_file = true; break;
      case Role::line_file:
      case Role::app_list:
      case Role::resource_file:
        part_.has_line_file = true;
        line_.job_files.push_back(place);
        break;
      case Role::spectrum_flag: line_.spectrum.push_back({place.role, place.index}); break;
      case Role::spectrum_arguments: line_.spectrum.push_back(place); break;
      case Role::forbids_mounts: line_.forbids_mounts = true; break;
      case Role::needs_program:
        throw Failure(fmt::format(
            "'{}' would act on the `mpimedic exec` that goes before the program, and not on the program; "
            "leave that option out",
            option));
      case Role::enters_container:
        throw use_exec_instead(
            fmt::format(
                "'{}' starts the program in a container, which must hold mpimedic's bin and lib directories",
                option),
            command_.front());
    }
  }

  const Grammar& grammar_;
  const Command& command_;
  const std::string& launcher_;
  std::string_view doubted_option_;  // only a help that may be wrong says that it takes a value
  std::size_t at_ = 1;
  Part part_;
  std::string latest_path_;
  std::string output_option_;
  std::optional<std::string> error_option_;
  std::uint64_t ranks_ = 0;
  bool ranks_are_known_ = true;
  LaunchLine line_;
};

}  // namespace

LaunchLine parse_launch_line(const Grammar& grammar, const Command& command, const std::string& launcher) {
  return Parser(grammar, command, launcher).parse();
}

Failure use_exec_instead(std::string_view reason, std::string_view launcher) {
  return Failure(
      fmt::format("{}; put `mpimedic exec` before the program yourself: {} ... mpimedic exec PROGRAM ...",
                  reason, launcher));
}

}  // namespace mpimedic::launch
