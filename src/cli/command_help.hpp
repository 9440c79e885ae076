// What the commands and their options are, for people. The help, the man page and the completions are all
// written from these.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "launch/line/options.hpp"

namespace mpimedic::cli {

// What a shell offers in a word's place.
enum class Offer { nothing, file, directory, command, choice, choices_with_commas };

struct ValueKind {
  const char* name = nullptr;  // null for a switch
  Offer offer = Offer::nothing;
  std::span<const std::string_view> choices{};
};

namespace value {
inline constexpr ValueKind file{"FILE", Offer::file};
inline constexpr ValueKind path{"PATH", Offer::file};
inline constexpr ValueKind directory{"DIR", Offer::directory};
inline constexpr ValueKind seconds{"SECONDS"};
}  // namespace value

struct OptionHelp {
  launch::OptionName name;  // without a variable for --help and --version
  ValueKind value;
  const char* text;
  bool repeats = false;
};

struct Example {
  const char* purpose;
  const char* command;
};

struct CommandHelp {
  const char* name;
  const char* summary;  // one line
  const char* description;
  const char* operands;  // for the usage line
  Offer offer;           // for those
  const char* exit_status;
  std::array<Example, 3> examples;
};

struct CommandManual {
  const CommandHelp& help;
  std::vector<OptionHelp> options;
};

// A command that only prints something about mpimedic.
struct PrintingCommand {
  const char* name;
  const char* summary;
  ValueKind operand;
};

inline constexpr const char* purpose =
    "Makes a correct MPI job run on a broken setup, or says why it died or hung";
inline constexpr const char* about_variables =
    "A flag beats its variable, and an empty variable is unset. A switch's variable takes 1, true, yes or "
    "on, or their opposites.";

inline constexpr const char* status_of_job =
    "The job's own; 124 if --kill-on-hang ended it, 125 for mpimedic's own failure, 126 or 127 if the "
    "program cannot be started.";
inline constexpr const char* status_of_findings =
    "0 if nothing is wrong, 1 for findings, 2 if it could not be done.";

inline constexpr CommandHelp run_help{
    "run",
    "Run a job so that GPU buffers work and failures are explained",
    "Runs a job with mpimedic's library, the guard, loaded into each rank. GPU buffers then work in MPI "
    "calls, and a crash or a hang is explained.",
    "[--] [LAUNCHER ...] PROGRAM ...",
    Offer::command,
    status_of_job,
    {{{"Make GPU buffers work, and explain a crash", "mpimedic run -- mpiexec -n 4 ./app"},
      {"Raise the stack limit, and work around a small /dev/shm", "mpimedic run --fix -- srun -n 4 ./app"},
      {"Name a deadlock, and end the job",
       "mpimedic run --hang-after 300 --kill-on-hang -- mpiexec -n 4 ./app"}}}};

inline constexpr CommandHelp exec_help{
    "exec",
    "Do the same for one rank, behind any launcher",
    "Runs one rank with mpimedic's library, the guard, loaded into it. Put it between the launcher and the "
    "program; any launcher will do. Each rank prints its own messages.",
    "[--] PROGRAM ...",
    Offer::command,
    status_of_job,
    {{{"Guard each rank", "srun -n 4 mpimedic exec ./app"},
      {"Name the first GPU buffer that reaches MPI", "mpiexec -n 2 mpimedic exec --gpu=strict ./app"},
      {"Write a report for each rank", "mpiexec -n 2 mpimedic exec --report rank-%r.json ./app"}}}};

inline constexpr CommandHelp inspect_help{
    "inspect",
    "Tell whether a running job is stuck, and which rank is at fault",
    "Watches a running job for a few seconds, on all its nodes, and shows where its ranks are. If it is "
    "stuck, "
    "it names the rank at fault. The job need not have been started with mpimedic, and it keeps running. PID "
    "is that of its launcher, "
    "its script or any of its ranks.",
    "[PID]",
    Offer::nothing,
    status_of_findings,
    {{{"Inspect the job that a launcher runs", "mpimedic inspect 4242"},
      {"Inspect a Slurm job from the login node", "mpimedic inspect --job 1234"},
      {"Give a slow job a minute to move", "mpimedic inspect --watch 60 --job 1234"}}}};

inline constexpr CommandHelp check_help{
    "check",
    "Prove what a setup can do, and find a fix",
    "Tries what this launcher and MPI can do, such as sending GPU buffers, and looks for a fix where "
    "something fails. Your program is stopped as it starts MPI: it only shows which MPI to check.",
    "[--] LAUNCHER ... [PROGRAM ...]",
    Offer::command,
    status_of_findings,
    {{{"Check the MPI that a program loads", "mpimedic check -- mpiexec -n 2 ./app"},
      {"Also try MPI-IO, across two nodes", "mpimedic check --io /scratch/me -- srun -N 2 -n 4 ./app"},
      {"Apply the fix to this shell", "eval \"$(mpimedic check --env -- mpiexec -n 2 ./app)\""}}}};

inline constexpr CommandHelp explain_help{
    "explain",
    "Name the cause and the fix from a job's output",
    "Names the cause and the fix from a job's output. The files, plain or packed, and those in a folder are "
    "taken as one job. With "
    "none, or with -, it reads standard input. A report of `run` is printed again.",
    "[FILE ...]",
    Offer::file,
    status_of_findings,
    {{{"Explain a log", "mpimedic explain slurm-1234.out"},
      {"Find a Slurm job's output, and ask Slurm how it ended", "mpimedic explain --job 1234"},
      {"Write a report for a ticket", "mpimedic explain --markdown slurm-1234.out"}}}};

inline constexpr CommandHelp test_help{
    "test",
    "Compare a CTest suite with GPU-aware MPI off and on",
    "Runs a CTest suite from one build in several modes, and compares. In host mode the application's "
    "GPU-aware switch is off. In native mode it is on, and so is MPI's. In staged mode it is on, and the "
    "guard copies the GPU buffers.",
    "[-- CTEST OPTIONS]",
    Offer::nothing,
    status_of_findings,
    {{{"Compare host and native", "mpimedic test --test-dir build"},
      {"Pass options to ctest", "mpimedic test --test-dir build -- -j 8 -L nightly"},
      {"Give the application's own switch",
       "mpimedic test --test-dir build --set host:GPU_MPI=0 --set native:GPU_MPI=1"}}}};

inline constexpr std::array<std::string_view, 6> command_names{
    run_help.name, exec_help.name, inspect_help.name, check_help.name, explain_help.name, test_help.name};
inline constexpr std::array<std::string_view, 2> shell_names{"bash", "zsh"};

inline constexpr PrintingCommand help_command{
    "help", "Print a command's options and examples", {"COMMAND", Offer::choice, command_names}};
inline constexpr PrintingCommand completion_command{
    "completion", "Print the completion script for bash or zsh", {"SHELL", Offer::choice, shell_names}};
inline constexpr PrintingCommand man_page_command{"man-page", "Print the man page, for man -l", {}};
inline constexpr std::array printing_commands{help_command, completion_command, man_page_command};

inline constexpr OptionHelp help_option{{"--help", nullptr}, {}, "Print the help"};
inline constexpr OptionHelp version_option{{"--version", nullptr}, {}, "Print the version"};

}  // namespace mpimedic::cli
