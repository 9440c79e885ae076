#include "launch/rank/container.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "launch/line/launch_line.hpp"
#include "launch/rank/rank_output.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/text.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

// Runs in the container with the arguments: the guard's path outside, a note, NAME=VALUE..., --, the program.
// A guard that needs a newer glibc than the image has would keep every program from starting, so it is tried
// first. The guard starts the command beside it after a crash, so it goes alone where that lacks a library.
constexpr const char* container_step =
    R"(guard=/.mpimedic/lib/libmpimedic.so; )"
    R"(/.mpimedic/bin/mpimedic --version >/dev/null 2>&1 || guard=/.mpimedic/alone/lib/libmpimedic.so; )"
    R"([ -r "$guard" ] || guard=$1; )"
    R"(if [ -r "$guard" ] && LD_PRELOAD=$guard /bin/sh -c : 2>/dev/null; )"
    R"(then export LD_PRELOAD="$guard${LD_PRELOAD:+:$LD_PRELOAD}"; else printf '%s\n' "$2" >&2; fi; )"
    R"(shift 2; while [ "$1" != -- ]; do export "$1"; shift; done; shift; exec "$@")";

Command bind_options(const std::string& guard) {
  const std::string command =
      std::filesystem::path(guard).parent_path().parent_path() / "bin" / file_name(own_executable());
  Command words{"--bind", guard + ":/.mpimedic/lib/libmpimedic.so:ro", "--bind",
                guard + ":/.mpimedic/alone/lib/libmpimedic.so:ro"};
  if (find_program(command)) words.insert(words.end(), {"--bind", command + ":/.mpimedic/bin/mpimedic:ro"});
  return words;
}

bool is_guard_setting(std::string_view name) {
  if (name == "OMP_STACKSIZE") return !environment_value(record::variable::thread_stack).empty();
  // Other users can read the arguments.
  if (name == record::variable::link) return false;
  if (is_listed(name, environment_value(carried_variables))) return true;
  const bool is_identifier =
      name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string_view::npos;
  return (name.starts_with("MPIMEDIC_") && is_identifier) || name == "ASAN_OPTIONS";
}

// They travel as arguments, which --cleanenv leaves alone and the runtime does not expand.
Command step_inside(const std::string& guard) {
  std::string note = record_line(event::Note{.text = "the guard cannot be loaded in the container, so the "
                                                     "program runs without it. The image may have an "
                                                     "older glibc than mpimedic was built with: build "
                                                     "mpimedic in the image, and put `mpimedic exec` after "
                                                     "the image's name"});
  note.pop_back();
  Command words{"/bin/sh", "-c", container_step, "mpimedic", guard, note};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (is_guard_setting(assignment_in(*entry).name)) words.emplace_back(*entry);
  }
  words.emplace_back("--");
  return words;
}

// The index of the first word after `from` that is no option and no option's value.
std::optional<std::size_t> operand_after(const Command& command, std::size_t from, const Grammar& grammar,
                                         const std::string& runtime, LaunchLine& line) {
  line = parse_launch_line(
      grammar, Command(command.begin() + static_cast<std::ptrdiff_t>(from), command.end()), runtime);
  return line.programs.empty() ? std::nullopt : std::optional(from + line.programs.front().index);
}

std::optional<ContainerPlan> plan_runtime(const Command& command, std::size_t runtime) {
  // The user's own program may have that name, and must not be started a second time for its help.
  const bool has_verb = std::find(command.begin() + static_cast<std::ptrdiff_t>(runtime), command.end(),
                                  "exec") != command.end();
  LaunchLine line;
  const std::optional<std::size_t> verb =
      operand_after(command, runtime, apptainer_main, has_verb ? command[runtime] : "", line);
  if (!verb || !is_listed(command[*verb], "exec run")) return std::nullopt;
  if (command[*verb] == "run") {
    return ContainerPlan{
        command,
        fmt::format("the guard does not follow `{0} run` into the container; use `{0} exec IMAGE PROGRAM`",
                    file_name(command[runtime]))};
  }
  const std::optional<std::size_t> image =
      operand_after(command, *verb, apptainer_exec, command[runtime], line);
  if (!image || *image + 1 == command.size()) return std::nullopt;
  // An outer `exec` has done it.
  if (std::ranges::find(command, container_step) != command.end()) return ContainerPlan{command};

  const std::string guard = loadable_guard();
  ContainerPlan plan{command};
  const auto insert_after = [&plan](std::size_t index, const Command& words) {
    plan.command.insert(plan.command.begin() + static_cast<std::ptrdiff_t>(index + 1), words.begin(),
                        words.end());
  };
  insert_after(*image, step_inside(guard));
  // Without these the guard is still found where the container shares its directory.
  const bool can_bind = !line.forbids_mounts && !command[*image].starts_with("instance://") &&
                        guard.find_first_of(",\"") == std::string::npos;
  if (can_bind) insert_after(*verb, bind_options(guard));
  return plan;
}

}  // namespace

std::optional<ContainerPlan> plan_container(const Command& command) {
  for (std::size_t index = 0; index < command.size(); ++index) {
    if (!is_listed(file_name(command[index]), "apptainer singularity")) continue;
    // The word may be only an argument of the program's.
    if (index > 0 && !find_program(command[index])) continue;
    try {
      if (std::optional<ContainerPlan> plan = plan_runtime(command, index)) return plan;
    } catch (const UnknownOption& unknown) {
      return ContainerPlan{command, fmt::format("the guard stays outside the container, since mpimedic does "
                                                "not know the option '{}' of {}; write it as --NAME=VALUE",
                                                unknown.option(), file_name(command[index]))};
    }
  }
  return std::nullopt;
}

}  // namespace mpimedic::launch
