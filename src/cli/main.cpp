#include <cstring>

#include "check/step/step.hpp"
#include "cli/arguments.hpp"
#include "cli/check_command.hpp"
#include "cli/console.hpp"
#include "cli/explain_command.hpp"
#include "cli/inspect_command.hpp"
#include "cli/manual_command.hpp"
#include "cli/test_command.hpp"
#include "diagnose/stack/source_location.hpp"
#include "diagnose/stack/unwinder.hpp"
#include "inspect/inspect.hpp"
#include "inspect/search.hpp"
#include "launch/exec.hpp"
#include "launch/line/installation.hpp"
#include "launch/rank/keeper.hpp"
#include "launch/rank/post_mortem.hpp"
#include "launch/run.hpp"
#include "launch/system/failure.hpp"
#include "launch/watch/adviser.hpp"
#include "suite/step/step.hpp"

namespace mpimedic::cli {
namespace {

int carry_out(const Print& request) {
  print(request.text);
  return 0;
}

int carry_out(const Run& run) { return launch::run_job(run.command, run.options, suite::release_own_run()); }

int carry_out(const Exec& exec) { return launch::exec_rank(exec.command, exec.options, exec.insertion); }

int carry_out(const Locate& locate) {
  const std::optional<std::string> location = diagnose::source_location(locate.object, locate.address);
  return location ? carry_out(Print{*location + '\n'}) : 1;
}

int carry_out(const LocateInPython& locate) {
  diagnose::MemoryFile memory(STDIN_FILENO);
  diagnose::Symbols symbols(launch::Adviser().rules());
  const std::vector<diagnose::Frame> frames =
      diagnose::Unwinder(locate.process, symbols).interpreted_frames(locate.on_stack, memory);
  return carry_out(Print{diagnose::stack_text(frames) + '\n'});
}

int carry_out(const PostMortem& /*request*/) { return launch::hold_post_mortem(); }

int carry_out(const Keep& keep) { return launch::keep_running_rank(keep.rank); }

int fail(const char* text, int status) {
  launch::write_all(STDERR_FILENO, launch::own_line(text));
  return status;
}

}  // namespace
}  // namespace mpimedic::cli

int main(int argc, char** argv) {
  using namespace mpimedic;
  if (argc > 1 && std::strcmp(argv[1], "check") == 0) return cli::check_setup({argv + 2, argv + argc});
  if (argc > 1 && std::strcmp(argv[1], "explain") == 0) return cli::explain({argv + 2, argv + argc});
  if (argc > 1 && std::strcmp(argv[1], "inspect") == 0) return cli::inspect_job({argv + 2, argv + argc});
  if (argc > 1 && std::strcmp(argv[1], "test") == 0) return cli::test({argv + 2, argv + argc});
  try {
    launch::Command words = launch::leave_copy({argv + (argc > 0 ? 1 : 0), argv + argc});
    if (const std::optional<int> status = suite::serve_step(words)) return *status;
    if (!words.empty() && words.front() == check::step_verb)
      return check::run_step({words.begin() + 1, words.end()});
    if (!words.empty() && words.front() == inspect::node_verb)
      return inspect::serve_node({words.begin() + 1, words.end()});
    if (const std::optional<std::string> text = cli::manual_asked_for(words))
      return cli::carry_out(cli::Print{*text});
    const cli::Request request = cli::parse_arguments(words);
    return std::visit([](const auto& one) { return cli::carry_out(one); }, request);
  } catch (const launch::Failure& failure) {
    return cli::fail(failure.what(), failure.status());
  } catch (const std::exception& error) {
    return cli::fail(error.what(), launch::exit_status::own_failure);
  }
}
