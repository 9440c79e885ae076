#include "launch/rank/keeper.hpp"

#include "diagnose/job/ending.hpp"
#include "diagnose/job/job_facts.hpp"
#include "launch/process/job_process.hpp"
#include "launch/rank/answers.hpp"
#include "launch/rank/forwarder.hpp"
#include "launch/rank/oom_watch.hpp"
#include "launch/rank/rank_output.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/text.hpp"
#include "launch/watch/adviser.hpp"
#include "record/format.hpp"
#include "record/writing.hpp"

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;

// The same on all processors, and missing from the headers of old systems.
constexpr long pidfd_open_call = 434;

// Hydra kills all ranks as soon as one's connection closes, and would then report its own SIGKILL.
int launcher_connection() { return parse_number<int>(environment_value("PMI_FD")).value_or(-1); }

std::string ending_line(const diagnose::RankEnding& ending) {
  return record_line(event::Ended{.status = ending.status,
                                  .signal = ending.signal,
                                  .core = ending.core,
                                  .time = ending.time,
                                  .host = ending.host,
                                  .told = ending.told,
                                  .oom = ending.oom,
                                  .limit = ending.limit,
                                  .peak = ending.peak,
                                  .rss = ending.rss,
                                  .text = diagnose::ending_text(ending)});
}

// Other deaths are the guard's to explain, which a SIGKILL leaves no time to.
void report_to_user(const diagnose::RankEnding& ending) {
  std::optional<diagnose::Finding> finding = diagnose::kill_finding(ending);
  if (!finding) return;
  Adviser adviser;
  adviser.complete(*finding);
  write_last_words(adviser.text_of({*finding}));
}

// As a record, so that `run` says it once for all ranks.
int report_start_failure(Forwarder& forwarder, const std::string& name, int error) {
  const int status = start_failure_status(error);
  if (!is_under_run()) throw Failure(start_failure_text(name, error), status);
  const std::string_view cause = status == exit_status::not_found ? diagnose::cause::program_not_found
                                                                  : diagnose::cause::program_not_executable;
  forwarder.send(record_line(event::Error{.cause = cause, .text = start_failure_text(name, error)}));
  forwarder.finish();
  return status;
}

}  // namespace

int keep_rank(const std::string& file, const Command& command, Descriptor listener) {
  OomWatch watch;
  Channel start_error = open_pipe();
  const auto start = [&] {
    const int error = execute(file, command);
    write_all(start_error.writer.get(), {reinterpret_cast<const char*>(&error), sizeof error});
    return start_failure_status(error);
  };
  JobProcess rank(start, launcher_connection());
  start_error.writer = {};
  Forwarder forwarder(std::move(listener), rank.pid(), answer_question);
  rank.serve_too(forwarder);

  const Ending ending = watch.wait(rank);
  if (ending.succeeded()) {
    forwarder.finish();
    return 0;
  }
  const auto time = static_cast<std::uint64_t>(record::epoch_ns());
  if (int error = 0; read(start_error.reader.get(), &error, sizeof error) == sizeof error) {
    return report_start_failure(forwarder, command.front(), error);
  }

  const MemoryCgroup::Use memory = watch.use();
  const diagnose::RankEnding facts{.rank = rank_from_launcher().value_or(-1),
                                   .status = ending.exit_status,
                                   .signal = ending.signal,
                                   .core = ending.dumped_core,
                                   .time = time,
                                   .host = record::host_name(),
                                   .told = rank.told(),
                                   .oom = watch.explains(ending),
                                   .limit = memory.limit,
                                   .peak = memory.peak,
                                   .rss = ending.peak_resident_bytes};
  if (is_under_run()) {
    forwarder.send(ending_line(facts));
  } else {
    report_to_user(facts);
  }
  // A wrapper script dies of SIGTERM at once, and the launcher would then kill the MPI processes of all ranks
  // before they have said where they are.
  if (rank.told() == SIGTERM) forwarder.serve(300ms);
  const record::Delivery delivery = forwarder.finish();
  if (!is_under_run()) return end_like(ending);
  if (!record::reaches_run(delivery)) report_to_user(facts);
  // A launcher that ends the job may drop what it has not yet read of the rank's own last words.
  record::wait_until_read(STDERR_FILENO);
  // Output wakes Hydra, which then looks for children that have exited. If MPICH 5's finds this one before it
  // has seen the connection close, it never ends the other ranks.
  if (delivery != record::Delivery::confirmed && ending.signal == 0 && launcher_connection() >= 0)
    usleep(100'000);
  return end_like(ending);
}

int keep_running_rank(pid_t rank) {
  // Whoever waits for the rank to close one of its descriptors must not wait for this process.
  for (const int fd : open_descriptors()) {
    if (fd != STDIN_FILENO && fd != STDERR_FILENO) close(fd);
  }
  reserve_standard_descriptors();
  const record::ProcessId process = record::process_status(rank).value_or(record::ProcessStatus{}).process;
  // Before Linux 5.3 there is only the look now and then.
  const Descriptor end(static_cast<int>(syscall(pidfd_open_call, rank, 0)));
  Forwarder forwarder(Descriptor(STDIN_FILENO), rank, answer_question);
  const auto has_ended = [&] { return !record::is_running(process); };
  while (!has_ended()) forwarder.serve(end ? 1h : 100ms, has_ended, end.get());
  forwarder.finish();
  return 0;
}

}  // namespace mpimedic::launch
