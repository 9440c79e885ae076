#include "launch/rank/answers.hpp"

#include <fcntl.h>

#include "diagnose/stack/unwinder.hpp"
#include "launch/system/program_output.hpp"
#include "launch/system/text.hpp"
#include "launch/watch/adviser.hpp"
#include "launch/watch/stack_records.hpp"
#include "record/watchdog_question.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::chrono::milliseconds unwinding_patience{1500};
constexpr std::size_t most_stack_bytes = 16 << 20;

void write_snapshots(const std::vector<KeptProcess>& processes,
                     const std::vector<diagnose::ProcessSample>& samples, bool at_signal) {
  // Debug information takes memory, and if that runs out, this process is the one to go.
  write_all(Descriptor(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "1000");
  diagnose::Symbols symbols(Adviser().rules());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (samples[i].threads.empty()) continue;
    diagnose::Unwinder unwinder(samples[i].id, symbols);
    write_all(STDOUT_FILENO,
              snapshot_lines(environment_value(record::variable::run_id), processes[i].rank,
                             processes[i].launch, look_at(samples[i], unwinder, at_signal).snapshot));
  }
}

// As an ancestor the keeper may trace where others may not. The rest is left to a child, since the rank would
// die with its keeper.
void send_stacks(const Question& question) {
  const auto asked = record::read_fields<StacksQuestion>(question.text);
  std::vector<KeptProcess> processes;
  std::vector<pid_t> ids;
  for (const KeptProcess& process : question.processes) {
    if (process.launch.launch != asked.launch || process.launch.child || !record::watchdog_of(process.pid))
      continue;
    processes.push_back(process);
    ids.push_back(process.pid);
  }
  if (ids.empty()) return;
  const std::vector<diagnose::ProcessSample> samples = diagnose::Sampler().sample(ids);
  const std::string lines = output_of_child([&] { write_snapshots(processes, samples, asked.at_signal); },
                                            unwinding_patience, most_stack_bytes)
                                .text;
  for (std::size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1)
    question.answer(std::string_view(lines).substr(start, end + 1 - start));
}

}  // namespace

void answer_question(const Question& question) {
  const std::string_view name = question.text.substr(0, question.text.find(' '));
  if (name == StacksQuestion::event_name) send_stacks(question);
  if (name != record::SendsQuestion::event_name) return;
  const auto sends = record::read_fields<record::SendsQuestion>(question.text);
  for (const KeptProcess& process : question.processes) sends.for_watchdog().leave_with(process.pid);
}

}  // namespace mpimedic::launch
