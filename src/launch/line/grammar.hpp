// What a launcher's command line looks like. The grammars themselves are data, in grammars.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace mpimedic::launch {

// The words that follow an option. A value attached with = counts as the first.
enum class Takes : std::uint8_t {
  nothing,
  one,
  two,
  assignment,        // NAME VALUE, or one word NAME=VALUE
  optional_library,  // the next word if it names a shared library
};

// What an option means to mpimedic.
enum class Role : std::uint8_t {
  none,
  search_path,     // its value is where the launcher looks for the program
  labels_lines,    // it puts the rank or the time before each line of output
  label_pattern,   // the same, with its value as the pattern
  merges_output,   // it sends the ranks' standard error to standard output
  output_choices,  // its value is a list, which may ask for that merge
  job_file,        // the programs are named in a file
  needs_program,   // it acts on the program's file or name, and would act on mpimedic's
};

struct OptionGroup {
  Takes takes;
  std::string_view names;  // without dashes, with spaces between them
  Role role = Role::none;
};

// In every grammar an option has one dash or two, and a lone ":" starts the next program.
struct Grammar {
  std::string_view name;
  std::span<const OptionGroup> options;
  bool ignores_case = false;
  bool attaches_values = false;     // -np=4
  bool abbreviates = false;         // --oversub
  bool clusters_letters = false;    // -qn 4
  bool ends_options = false;        // -- before the program
  bool searches_here = false;       // the working directory, after PATH
  bool shares_search_path = false;  // among all the programs of the line
  bool joins_search_path = false;   // to any program, even to an absolute path such as mpimedic's
};

extern const Grammar open_mpi_4;
extern const Grammar open_mpi_5;
extern const Grammar mpich_hydra;
extern const Grammar intel_hydra;
// For an mpiexec of no known family: only the options that the MPI standard gives it.
extern const Grammar standard_mpiexec;

struct OptionMatch {
  Takes takes = Takes::nothing;
  Role role = Role::none;
  std::optional<std::string_view> attached_value;
};

// Nothing if the grammar does not say how many words follow `word`.
std::optional<OptionMatch> match_option(const Grammar& grammar, std::string_view word);

}  // namespace mpimedic::launch
