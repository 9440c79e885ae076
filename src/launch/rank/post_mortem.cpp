#include "launch/rank/post_mortem.hpp"

#include <fmt/core.h>

#include <csignal>

#include "diagnose/crash/crash_finding.hpp"
#include "diagnose/crash/examine.hpp"
#include "launch/rank/rank_output.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "launch/watch/adviser.hpp"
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

std::string launch_keys(const record::Incident& incident) {
  return fmt::format("launch={}{}", incident.launch, is_child_of_rank(incident) ? " child=1" : "");
}

record::GpuVendors gpus_at_hand(const diagnose::CrashFacts& facts) {
  return record::vendors_on_node().or_else(facts.loaded_gpus());
}

void write_records(const diagnose::Finding& finding, const diagnose::CrashFacts& facts) {
  const record::Incident& incident = facts.incident;
  const std::string launch = launch_keys(incident);
  for (const diagnose::Evidence& evidence : finding.evidence)
    write_record(record::event::evidence, launch, evidence.text);
  write_record(
      record::event::crash,
      fmt::format(
          "cause={} confidence={} signal={} time={} examined={} fatal={:d} gpus={} gpus_at_hand={} {}",
          finding.cause, name_of(finding.confidence), incident.signal, incident.time_ns, record::epoch_ns(),
          incident.fate == record::Fate::fatal, facts.gpus().bits(), gpus_at_hand(facts).bits(), launch),
      finding.summary);
}

void write_for_people(diagnose::Finding finding, const diagnose::CrashFacts& facts, Adviser& adviser) {
  adviser.learn_mpi(facts.library("libmpi.so").value_or(facts.library("libmpich").value_or("")));
  adviser.learn_gpus(facts.gpus(), gpus_at_hand(facts));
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
    write_record(record::event::survived, launch_keys(incident), "");
    return 0;
  }
  Adviser adviser;
  const diagnose::CrashFacts facts = diagnose::examine(process, adviser.rules());
  const diagnose::Finding finding = diagnose::crash_finding(facts);
  if (is_under_run()) {
    write_records(finding, facts);
  } else if (is_child_of_rank(incident)) {
    // The rank may well do without it.
    write_all(STDERR_FILENO, own_line(diagnose::child_crash_text(incident.signal, finding.summary)));
  } else {
    write_for_people(finding, facts, adviser);
  }
  // It is blocked in the GPU driver, inside its handler, and would never die.
  if (process.is_stuck() && incident.fate == record::Fate::fatal && getppid() == incident.process)
    kill(incident.process, SIGKILL);
  return 0;
}

}  // namespace mpimedic::launch
