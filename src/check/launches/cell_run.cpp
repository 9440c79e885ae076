#include "check/launches/cell_run.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"
#include "record/events.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

using record::Memory;

Outcome outcome_in(const Message& message) {
  Outcome outcome{record::named<Result>(message.text("result")).value_or(Result::error),
                  message.text("detail")};
  for (const std::string& time : message.all("nanoseconds"))
    outcome.nanoseconds.push_back(launch::parse_number<std::int64_t>(time).value_or(0));
  outcome.with_kernel = message.number("with_kernel") != 0;
  outcome.is_cut_short = message.number("cut_short") != 0;
  return outcome;
}

// Each would cost the whole time limit, and could show nothing new.
bool is_hopeless(const Cell& cell, const Table& table) {
  constexpr int most_hangs = 2;
  int hangs = 0;
  for (const auto& [other, outcome] : table) {
    if (other.memory != Memory::host || other.scope != cell.scope || outcome.result != Result::timeout)
      continue;
    if (other.operation == cell.operation && other.bytes <= cell.bytes) return true;
    const bool is_basis = family_of(other.operation) == record::Family::message ||
                          family_of(other.operation) == family_of(cell.operation);
    if (is_basis && other.bytes <= cell.bytes) ++hangs;
  }
  return hangs >= most_hangs;
}

// On an MPI with GPU support, a call that has ended the job is one that it lacks. It would cost another
// launch for each larger size, and for each kind of memory that is less common. So it is on any MPI with
// Intel's device memory, which the probe cannot open to let a call finish.
bool would_end_launch(const Cell& cell, const CellRun& run, const std::set<Cell>& right) {
  const bool has_gpu_support = std::ranges::any_of(right, [](const Cell& other) {
    return is_device_memory(other.memory) && family_of(other.operation) == record::Family::message;
  });
  return (has_gpu_support || run.gpu_vendors() == record::GpuVendor::intel) &&
         is_device_memory(cell.memory) && std::ranges::any_of(run.table, [&](const auto& entry) {
           const auto& [other, outcome] = entry;
           return outcome.has_ended_launch && other.operation == cell.operation &&
                  other.scope == cell.scope && other.bytes <= cell.bytes &&
                  (other.memory == cell.memory || other.memory == Memory::device);
         });
}

bool is_setup_as_it_is(const RunOptions& options) { return !options.staged && options.changes.empty(); }

bool proves_native_route(const Cell& cell, const Outcome& outcome, const RunOptions& options) {
  return outcome.result == Result::ok && !outcome.is_cut_short && cell.memory != Memory::host &&
         is_setup_as_it_is(options);
}

std::int64_t time_to_beat(const Cell& cell, const CellRun& rival) {
  return rival.result(cell) == Result::ok ? rival.table.at(cell).nanoseconds.back() : 0;
}

}  // namespace

// What one launch has said.
struct Prober::Attempt {
  const std::vector<Cell>& cells;
  CellRun& run;
  int ranks;
  Table outcomes{};
  std::optional<Outcome> death{};
  std::int64_t deadly_cell = -1;
  std::optional<std::string> directory_problem{};
  bool started = false;

  Next hear(int rank, const Message& message) {
    namespace protocol = record::probe;
    const std::string& kind = message.kind();
    const std::int64_t cell = message.number("cell", -1);
    if (kind == protocol::gpu) run.gpus[rank] = message;
    if (kind == protocol::library && (rank == 0 || run.version.empty()))
      run.version = message.text("version");
    if (kind == protocol::cpu_reads) run.cpu_reads_gpu = true;
    if (kind == protocol::locks) run.locks = message;
    if (kind == record::event::Setup::event_name) run.keys[message.text("key")] = message;
    if (kind == protocol::outcome && cell >= 0 && cell < std::ssize(cells))
      outcomes[cells[cell]] = outcome_in(message);
    if (kind == protocol::started) return hear_start(rank, message);
    if (kind == protocol::no_directory)
      directory_problem = fmt::format("on rank {}: {}", rank, message.text("detail"));
    if (kind == protocol::death && !death) {
      death = outcome_in(message);
      deadly_cell = cell;
    }
    if (death || directory_problem) return Next::end_it;
    return kind == protocol::done ? Next::expect_the_end : Next::go_on;
  }

  Next hear_start(int rank, const Message& message) {
    started = true;
    run.world_size = static_cast<int>(message.number("size"));
    if (!message.all("claims").empty()) run.library = message;
    if (message.number("cma") != 0) run.cma_errors[rank] = static_cast<int>(message.number("cma"));
    return run.world_size == ranks ? Next::go_on : Next::end_it;
  }

  // Without a word from a step, a cell is blamed only if it was the first: the launcher may have lost
  // outcomes.
  void blame(const Outcome& end) {
    if (deadly_cell >= 0 && deadly_cell < std::ssize(cells)) {
      outcomes.emplace(cells[deadly_cell], end);
    } else if (outcomes.empty()) {
      outcomes.emplace(cells.front(), end);
    }
  }
};

std::vector<Cell> CellRun::failed_cells() const {
  std::vector<Cell> cells;
  for (const auto& [cell, outcome] : table) {
    if (outcome.failed()) cells.push_back(cell);
  }
  return cells;
}

record::GpuVendors CellRun::gpu_vendors() const {
  record::GpuVendors used;
  record::GpuVendors found;
  for (const auto& [rank, gpu] : gpus) {
    if (const auto vendor = record::named<record::GpuVendor>(gpu.text("vendor")))
      (gpu.text("problem").empty() ? used : found) |= *vendor;
  }
  return used.or_else(found);
}

Prober::Prober(Launcher& launcher, const Survey& survey, std::string directory, bool thread_multiple,
               Progress progress)
    : launcher_(launcher),
      survey_(survey),
      directory_(std::move(directory)),
      thread_multiple_(thread_multiple),
      progress_(std::move(progress)) {}

Message Prober::task_for(const std::vector<Cell>& cells, const RunOptions& options,
                         const Table& so_far) const {
  const std::int64_t cell_ms = launcher_.limits().cell.count();
  Message task(record::probe::cells_task);
  task.add("cells", record::probe::cells_text(cells)).add("cell_ms", cell_ms).add("start_ms", 5 * cell_ms);
  const bool hangs = std::ranges::any_of(so_far, [](const auto& entry) {
    return is_device_memory(entry.first.memory) && entry.second.result == Result::timeout &&
           entry.second.has_ended_launch;
  });
  task.add("gpu_cell_ms", hangs ? (cell_ms + 3) / 4 : cell_ms);
  task.add("threads", thread_multiple_).add("staged", options.staged).add("locks", options.tries_locks);
  if (std::ranges::any_of(cells,
                          [](const Cell& cell) { return family_of(cell.operation) == record::Family::file; }))
    task.add("directory", directory_);
  task.add("right", record::probe::cells_text(std::vector(right_.begin(), right_.end())));
  if (options.rival != nullptr) {
    for (const Cell& cell : cells) task.add("to_beat", time_to_beat(cell, *options.rival));
  }
  task.add("large_counts", survey_.first().number("large_counts"));
  for (const record::GpuVendor vendor : vendors_) task.add("vendor", name_of(vendor));
  survey_.imitate_program(task);
  return task;
}

CellRun Prober::run(const std::string& phase, const std::vector<Cell>& cells, const RunOptions& options) {
  CellRun run;
  for (std::vector<Cell> pending = cells; !pending.empty();) {
    Attempt attempt{pending, run, survey_.size()};
    const auto show = [&] {
      progress_(phase, cells.size() - pending.size() + attempt.outcomes.size(), cells.size());
    };
    show();
    Launched launched = launcher_.launch(task_for(pending, options, run.table), options.changes,
                                         [&](int rank, const Message& message) {
                                           const Next next = attempt.hear(rank, message);
                                           if (message.kind() == record::probe::outcome) show();
                                           return next;
                                         });
    if (attempt.directory_problem) {
      throw launch::Failure(fmt::format("cannot make a directory in '{}' {}",
                                        std::filesystem::path(directory_).parent_path().native(),
                                        *attempt.directory_problem));
    }
    // An MPI that aborts takes the steps with it.
    Outcome death = attempt.death.value_or(
        Outcome{Result::crash, "the MPI ended the job: the launcher " + launched.ending});
    death.output = std::make_shared<std::string>(std::move(launched.output));
    death.has_ended_launch = true;
    const bool is_one_job = !attempt.started || run.world_size == survey_.size();
    if (!is_one_job || (!attempt.started && attempt.deadly_cell < 0 && run.table.empty())) {
      run.start_failure = death;
      break;
    }

    attempt.blame(death);
    for (auto& [cell, outcome] : attempt.outcomes) {
      if (outcome.failed()) outcome.output = death.output;
      if (proves_native_route(cell, outcome, options)) right_.insert(cell);
    }
    run.table.merge(attempt.outcomes);
    if (options.needs_first && run.result(cells.front()) > Result::ok) break;
    std::erase_if(pending, [&](const Cell& cell) {
      return run.table.contains(cell) || is_hopeless(cell, run.table) ||
             (is_setup_as_it_is(options) && would_end_launch(cell, run, right_));
    });
  }
  for (const Cell& cell : cells) run.table.try_emplace(cell);
  return run;
}

}  // namespace mpimedic::check
