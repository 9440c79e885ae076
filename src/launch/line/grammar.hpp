// What a launcher's command line looks like. The grammars themselves are data, in *_grammars.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace mpimedic::launch {

// The words that follow an option. A value attached with = counts as the first.
enum class Takes : std::uint8_t {
  nothing,
  one,
  two,
  assignment,        // NAME VALUE, or one word NAME=VALUE
  optional_library,  // the next word if it names a shared library
  optional_binding,  // the next word if it is a value of Spectrum's -aff
  attached_only,     // a value is optional, so it is never a word of its own
};

// What an option means to mpimedic.
enum class Role : std::uint8_t {
  none,
  search_path,  // its value is where the launcher looks for the program

  ranks,            // how many there are in this part of the line
  one_rank,         // the same, without a value
  groups,           // how many nodes or resource sets
  ranks_per_group,  // and how many ranks in each

  labels_lines,    // it puts the rank or the time before each line of output
  label_pattern,   // the same, with its value as the pattern
  merges_output,   // it sends the ranks' standard error to standard output
  output_choices,  // its value is a list, which may ask for that merge
  output_mode,     // jsrun's: labelled, or a file for each rank
  output_file,     // it takes the ranks' standard error with it, unless that has a place of its own
  error_file,      // that place
  flux_setting,    // its value is KEY=VALUE, which may stand for one of those two

  line_file,      // each line of this file is like the launcher's own command line
  multi_prog,     // the word in the program's place is a file of "RANKS PROGRAM ..."
  app_list,       // a file of "COUNT : RESERVATION : PROGRAM ..."
  resource_file,  // jsrun's explicit resource file, which may hold "app N: PROGRAM ..."

  spectrum_flag,       // -gpu or -disable_gpu_hooks
  spectrum_arguments,  // its value is options of Spectrum's mpirun

  needs_program,     // it acts on the program's file or name, and would act on mpimedic's
  enters_container,  // the launcher starts the program in a container, where mpimedic may not be
  forbids_mounts,    // a container gets no new mount points
};

struct OptionGroup {
  Takes takes;
  std::string_view names;  // without dashes, with spaces between them
  Role role = Role::none;
};

// A variable that stands for an option.
struct OptionVariable {
  const char* name;
  Role role;
};

enum class Spelling : std::uint8_t {
  mpi,     // any option with one dash or two
  getopt,  // -n 4, -n4, -ln4, --ntasks 4, --ntasks=4
  mixed,   // as getopt, and long names also with one dash
};

// How far a launcher's help can be believed about an option that the tables lack.
enum class Help : std::uint8_t {
  none,          // it is not asked
  exact,         // it is made from the launcher's own table of options
  loose,         // it is written apart from that table, and is wrong about some values
  omits_values,  // the same, and it mostly does not show that an option takes one
};

struct Grammar {
  std::string_view name;
  std::span<const OptionGroup> options;
  std::span<const OptionGroup> inherited{};    // of the launcher that this one wraps; its own come first
  std::string_view subcommand{};               // the word before the options
  std::span<const std::string_view> labels{};  // patterns of line_label.hpp, for Role::labels_lines
  std::span<const OptionVariable> variables{};
  Help help = Help::none;
  std::string_view help_arguments = "--help";
  Spelling spelling = Spelling::mpi;
  bool ignores_case = false;
  bool attaches_values = false;     // -np=4
  bool abbreviates = false;         // --oversub
  bool clusters_letters = false;    // -qn 4
  bool ends_options = false;        // -- before the program
  bool searches_here = false;       // the working directory, after PATH
  bool shares_search_path = false;  // among all the programs of the line
  bool joins_search_path = false;   // to any program, even to an absolute path such as mpimedic's
  bool has_one_part = false;        // a lone ":" does not start the next program
  bool one_rank_per_group = false;  // unless an option says otherwise
  bool copies_program = false;      // to each node, and runs the copy
  bool reads_app_files = false;     // a line_file is Open MPI's, and not Hydra's
  int write_error_status = 1;       // with which it exits if its output cannot be written
};

extern const Grammar open_mpi_4;
extern const Grammar open_mpi_5;
extern const Grammar mpich_hydra;
extern const Grammar intel_hydra;
// For an mpiexec of no known family: only the options that the MPI standard gives it.
extern const Grammar standard_mpiexec;
extern const Grammar spectrum_mpirun;
extern const Grammar pals_mpiexec;
extern const Grammar slurm_srun;
extern const Grammar lsf_jsrun;
extern const Grammar llnl_lrun;
extern const Grammar flux_run;
extern const Grammar cray_aprun;
// No launchers, but read like them: the options of `apptainer`, and those of its `exec`.
extern const Grammar apptainer_main;
extern const Grammar apptainer_exec;

// Whether it starts IBM Spectrum MPI, and so takes the flags of spectrum.hpp.
bool is_spectrum(const Grammar& grammar);

struct OptionMatch {
  Takes takes = Takes::nothing;
  Role role = Role::none;
  std::optional<std::string_view> attached_value;  // an end of the word
  std::vector<Role> earlier_roles{};               // of the letters before the last, as in -ln4
};

// Nothing if the grammar does not say how many words follow `word`.
std::optional<OptionMatch> match_option(const Grammar& grammar, std::string_view word);

}  // namespace mpimedic::launch
