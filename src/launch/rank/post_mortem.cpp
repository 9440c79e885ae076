#include "launch/rank/post_mortem.hpp"

#include <csignal>

#include "diagnose/crash/crash_finding.hpp"
#include "diagnose/crash/examine.hpp"
#include "launch/rank/rank_output.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "launch/watch/adviser.hpp"
#include "launch/watch/stack_records.hpp"
#include "record/format.hpp"
#include "record/gpu_software.hpp"
#include "record/processes.hpp"
#include "record/settings.hpp"
#include "record/writing.hpp"

namespace mpimedic::launch {
namespace {

bool is_child_of_rank(const record::Incident& incident) {
  return incident.launch != 0 ? incident.is_child_of_rank
                              : record::is_child_of_rank(record::ancestors_of(incident.process));
}

record::LaunchId launch_id(const record::Incident& incident) {
  return record::LaunchId::of(incident.launch, is_child_of_rank(incident));
}

record::GpuVendors gpus_at_hand(const diagnose::CrashFacts& facts) {
  return record::vendors_on_node().or_else(facts.loaded_gpus());
}

void write_records(const diagnose::Finding& finding, const diagnose::CrashFacts& facts) {
  const record::Incident& incident = facts.incident;
  const record::LaunchId launch = launch_id(incident);
  for (const diagnose::Evidence& evidence : finding.evidence)
    write_record(event::Evidence{evidence.text}, launch);
  for (const diagnose::Stack& stack : finding.stacks) {
    for (const event::Frame& frame : frame_events(stack.frames)) write_record(frame, launch);
  }
  write_record(event::Crash{.cause = finding.cause,
                            .confidence = name_of(finding.confidence),
                            .signal = incident.signal,
                            .time = static_cast<std::uint64_t>(incident.time_ns),
                            .examined = static_cast<std::uint64_t>(record::epoch_ns()),
                            .fatal = incident.fate == record::Fate::fatal,
                            .use = {.gpus = facts.gpus(), .gpus_at_hand = gpus_at_hand(facts)},
                            .text = finding.summary},
               launch);
}

void write_for_people(diagnose::Finding finding, const diagnose::CrashFacts& facts, Adviser& adviser) {
  if (is_child_of_rank(facts.incident)) {
    // The rank may well do without it.
    write_all(STDERR_FILENO, own_line(diagnose::child_crash_text(facts.incident.signal, finding.summary)));
    return;
  }
  adviser.learn_mpi(facts.library("libmpi.so").value_or(facts.library("libmpich").value_or("")));
  adviser.learn_gpus(facts.gpus(), gpus_at_hand(facts));
  if (facts.incident.cannot_stage) adviser.learn_that_staging_fails();
  adviser.complete(finding);
  write_all(STDERR_FILENO, adviser.text_of({finding}));
}

}  // namespace

int hold_post_mortem() {
  diagnose::DyingProcess process(STDIN_FILENO);
  const record::Incident& incident = process.incident();
  // The records name the rank as a launcher's variable does.
  if (incident.rank >= 0) setenv(record::variable::rank.front(), std::to_string(incident.rank).c_str(), 1);
  if (incident.fate == record::Fate::survived) {
    write_record(event::Survived{}, launch_id(incident));
    return 0;
  }
  Adviser adviser;
  const diagnose::CrashFacts facts = diagnose::examine(process, adviser.rules());
  const diagnose::Finding finding = diagnose::crash_finding(facts);
  if (is_under_run()) write_records(finding, facts);
  if (incident.fate == record::Fate::fatal && !wait_until_run_has_records())
    write_for_people(finding, facts, adviser);
  // It is blocked in the GPU driver, inside its handler, and would never die.
  if (process.is_stuck() && incident.fate == record::Fate::fatal && getppid() == incident.process)
    kill(incident.process, SIGKILL);
  return 0;
}

}  // namespace mpimedic::launch
