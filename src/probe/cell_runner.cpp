#include "probe/cell_runner.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "probe/fault_trap.hpp"
#include "record/probe_protocol.hpp"
#include "record/size_text.hpp"

namespace mpimedic::probe {
namespace {

using record::Cell;
using record::Memory;
using record::Operation;
using record::Result;

// Doubles after the message, which must stay as they are.
constexpr std::size_t margin = 16;

// Empty if the two have the same bytes.
std::string difference(const char* where, const Values& found, const Values& expected) {
  const std::size_t bytes = expected.size() * sizeof(double);
  if (std::memcmp(found.data(), expected.data(), bytes) == 0) return "";
  const auto* first = reinterpret_cast<const char*>(found.data());
  const char* wrong =
      std::mismatch(first, first + bytes, reinterpret_cast<const char*>(expected.data())).first;
  const std::size_t offset = static_cast<std::size_t>(wrong - first) / sizeof(double) * sizeof(double);
  return std::string("MPI reported success, but ") + where + " is wrong from byte " + std::to_string(offset);
}

std::string run_and_compare(Exchange exchange, const Buffer& send, const Buffer& receive) {
  exchange.initial.resize(exchange.expected.size() + margin, untouched);
  send.write(exchange.sent);
  receive.write(exchange.initial);
  exchange.run(send.address(), receive.address());
  if (exchange.arrived) return difference("the file", exchange.arrived(), exchange.expected);
  exchange.expected.resize(exchange.initial.size(), untouched);
  const std::string arrival =
      difference("what arrived", receive.read(exchange.expected.size()), exchange.expected);
  return arrival.empty() ? difference("the send buffer", send.read(exchange.sent.size()), exchange.sent)
                         : arrival;
}

}  // namespace

CellRunner::CellRunner(const Topology& topology, const Buffers& buffers, const PageKernel& kernel,
                       const record::probe::Task& task, bool large_counts, std::function<void()> beat)
    : topology_(topology),
      buffers_(buffers),
      kernel_(kernel),
      directory_(task.directory),
      limit_ns_(static_cast<double>(task.cell_ms) * 1e6),
      large_counts_(large_counts),
      is_staged_(task.staged),
      all_have_kernel_(largest(kernel.can_run() ? 0 : 1) == 0),
      beat_(std::move(beat)) {
  for (const Cell& cell : record::probe::cells_in(task.right)) right_.insert(cell);
}

Verdict CellRunner::run(const Cell& cell, std::int64_t to_beat) {
  beat_();
  if (!exists_everywhere(cell.memory)) return {Result::not_tested};
  Verdict verdict{.with_kernel = is_timed_with_kernel(cell)};
  for (const std::size_t bytes : record::probe::sizes_of(cell)) {
    if (Verdict plain = compare(cell, bytes, {0, cell.memory, cell.memory}); plain.result != Result::ok)
      return plain;
    const std::int64_t nanoseconds = verdict.nanoseconds.emplace_back(time(cell, bytes));
    Verdict rest = agreed({});
    if (rest.result != Result::ok) return rest;
    // The other trials take many times as long, and would prove what is of no use.
    if (is_proof(cell) && (is_slow(bytes, nanoseconds) || (to_beat > 0 && nanoseconds >= to_beat))) {
      verdict.is_cut_short = true;
      rest = foresee_timeout(cell, bytes, nanoseconds);
    } else {
      rest = compare_others(cell, bytes);
    }
    if (rest.result != Result::ok) return rest;
  }
  if (!verdict.is_cut_short) right_.insert(cell);
  // Without the kernel, an MPI that leaves the pages on the host would seem faster than it is.
  if (cell.memory == Memory::managed && !verdict.with_kernel) verdict.is_cut_short = true;
  return verdict;
}

bool CellRunner::is_timed_with_kernel(const Cell& cell) const {
  return cell.memory == Memory::managed && can_be_proven(cell.operation) && all_have_kernel_;
}

// Far slower than any copy through the host.
bool CellRunner::is_slow(std::size_t bytes, std::int64_t nanoseconds) const {
  constexpr double share_of_limit = 1.0 / 128;
  constexpr double nanoseconds_per_byte = 20;
  return static_cast<double>(nanoseconds) >
         share_of_limit * limit_ns_ + nanoseconds_per_byte * static_cast<double>(bytes);
}

// An MPI that copies a vector block by block takes a time in proportion to their number. A busy machine does
// not look like that: it is as slow with fewer blocks, or on the host.
Verdict CellRunner::foresee_timeout(const Cell& cell, std::size_t bytes, std::int64_t nanoseconds) {
  constexpr std::int64_t clear_factor = 4;
  const double foreseen_ns =
      static_cast<double>(nanoseconds) * static_cast<double>(cell.bytes) / static_cast<double>(bytes);
  if (cell.operation != Operation::vector || bytes == cell.bytes || bytes < record::small_bytes ||
      foreseen_ns <= limit_ns_)
    return {};
  const std::int64_t with_fewer = time(cell, bytes / 8);
  const std::int64_t on_host = time({cell.scope, Memory::host, cell.bytes, cell.operation}, bytes);
  if (nanoseconds < clear_factor * std::max(with_fewer, on_host)) return agreed({});
  return agreed({Result::timeout, "the MPI copies block by block: " + record::size_text(bytes) + " took " +
                                      std::to_string(nanoseconds / 1'000'000) + " ms, so " +
                                      record::size_text(cell.bytes) + " would take " +
                                      std::to_string(std::llround(foreseen_ns / 1e9)) + " s"});
}

bool CellRunner::exists_everywhere(Memory memory) const {
  return largest(buffers_.in(memory).exists() ? 0 : 1) == 0;
}

// A rank that is alone on its node has no pair there, unless it is the whole job.
bool CellRunner::takes_part(const Cell& cell) const {
  return topology_.group(cell.scope).size > 1 || topology_.world.size == 1;
}

Exchange CellRunner::next_exchange(const Cell& cell, std::size_t bytes, int variant) {
  const int first_rank = cell.scope == record::Scope::same_node ? topology_.first_on_node : -1;
  const Round round{topology_.group(cell.scope), bytes / sizeof(double), variant, rounds_,
                    directory_ + "/data" + std::to_string(first_rank)};
  beat_();
  switch (family_of(cell.operation)) {
    case record::Family::message: return message_exchange(cell.operation, round);
    case record::Family::collective: return collective_exchange(cell.operation, round);
    case record::Family::one_sided: return one_sided_exchange(cell.operation, round);
    case record::Family::file: break;
  }
  // What an earlier launch wrote must not pass for this round's data.
  if (round.group.rank == 0 && truncate(round.file.c_str(), 0) != 0) unlink(round.file.c_str());
  mpi::Barrier(round.group.comm);
  return file_exchange(cell.operation, round);
}

// Under the guard MPI sees host memory whatever the kind, so fewer trials do.
bool CellRunner::is_proof(const Cell& cell) const {
  return cell.memory != Memory::host && !is_staged_ && can_be_proven(cell.operation);
}

// The kinds that a peer may pass through, for which this cell answers: of two cells, the later does.
std::vector<Memory> CellRunner::partners_of(const Cell& cell) const {
  std::vector<Memory> partners;
  for (Cell other = cell; const Memory memory : record::memories) {
    other.memory = memory;
    if (memory != Memory::host && memory < cell.memory && right_.contains(other) && exists_everywhere(memory))
      partners.push_back(memory);
  }
  return partners;
}

// A peer may stage what this rank passes through, so a cell must also hold with host memory on the other
// side.
void CellRunner::add_mixes(const Cell& cell, std::vector<Trial>& trials) const {
  if (cell.memory == Memory::host || family_of(cell.operation) == record::Family::file) return;
  trials.insert(trials.end(), {{0, cell.memory, Memory::host}, {0, Memory::host, cell.memory}});
  std::vector<Memory> others = is_proof(cell) ? partners_of(cell) : std::vector<Memory>();
  others.insert(others.begin(), Memory::host);
  const bool has_root = cell.operation == Operation::bcast || cell.operation == Operation::ibcast;
  for (const Memory other : others) {
    const std::array in_turn{cell.memory, other};
    for (int shift = 0; shift < (has_root && is_proof(cell) ? 2 : 1); ++shift) {
      const Memory memory = in_turn[(topology_.group(cell.scope).rank + shift) % 2];
      trials.push_back({0, memory, memory});
    }
  }
}

void CellRunner::add_variants(const Cell& cell, std::size_t bytes, std::vector<Trial>& trials) const {
  const Memory own = cell.memory;
  if (cell.operation == Operation::allreduce || cell.operation == Operation::iallreduce) {
    const std::size_t count = is_proof(cell) ? record::reductions_run(bytes) : record::basic_reductions;
    for (std::size_t variant = 1; variant < count; ++variant)
      trials.push_back({static_cast<int>(variant), own, own});
  }
  if (family_of(cell.operation) != record::Family::message) return;
  if (cell.operation != Operation::vector && !is_staged_) trials.push_back({odd_bytes, own, own});
  if (cell.operation == Operation::send) return;
  trials.push_back({to_itself, own, own});
  if (is_proof(cell))
    trials.insert(trials.end(), {{to_itself, own, Memory::host}, {to_itself, Memory::host, own}});
}

// All but the plain trial.
Verdict CellRunner::compare_others(const Cell& cell, std::size_t bytes) {
  std::vector<Trial> trials;
  // The guard runs these only to be timed.
  if (!is_staged_ || (bytes != record::huge_bytes && !right_.contains(cell))) {
    add_mixes(cell, trials);
    add_variants(cell, bytes, trials);
  }
  Verdict verdict;
  const auto compare_all = [&] {
    for (auto trial = trials.begin(); trial != trials.end() && verdict.result == Result::ok; ++trial)
      verdict = compare(cell, bytes, *trial);
  };
  compare_all();
  if (large_counts_ && can_be_proven(cell.operation)) {
    trials.insert(trials.begin(), {0, cell.memory, cell.memory});
    mpi::Call::large_counts = true;
    compare_all();
    mpi::Call::large_counts = false;
  }
  return verdict;
}

Verdict CellRunner::compare(const Cell& cell, std::size_t bytes, const Trial& trial) {
  ++rounds_;
  const std::string wrong = takes_part(cell)
                                ? run_and_compare(next_exchange(cell, bytes, trial.variant),
                                                  buffers_.in(trial.from).send, buffers_.in(trial.to).receive)
                                : "";
  return agreed(wrong.empty() ? Verdict{}
                              : Verdict{Result::wrong_data, wrong + " of " + record::size_text(bytes)});
}

// The best of a few batches, each as long as its slowest rank.
std::int64_t CellRunner::time(const Cell& cell, std::size_t bytes) {
  using Clock = std::chrono::steady_clock;
  constexpr int batches = 4;
  constexpr double batch_ns = 300e3;
  constexpr double enough_ns = 100e6;
  const BufferPair& pair = buffers_.in(cell.memory);
  const Exchange exchange = takes_part(cell) ? next_exchange(cell, bytes, 0) : Exchange{};
  const std::size_t used_bytes = std::max(exchange.sent.size(), exchange.expected.size()) * sizeof(double);
  double best = std::numeric_limits<double>::max();
  double spent = 0;
  for (int batch = 0; batch < batches && spent < enough_ns; ++batch) {
    const int repeats = std::clamp(static_cast<int>(batch_ns / best), 1, 64);
    beat_();
    mpi::Barrier(topology_.world.comm);
    const Clock::time_point start = Clock::now();
    for (int repeat = 0; exchange.run && repeat < repeats; ++repeat) {
      exchange.run(pair.send.address(), pair.receive.address());
      if (is_timed_with_kernel(cell)) kernel_.run(used_bytes);
    }
    const double took = largest(std::chrono::duration<double, std::nano>(Clock::now() - start).count());
    best = std::min(best, std::max(took / repeats, 1.0));
    spent += took;
  }
  return static_cast<std::int64_t>(best);
}

// The worst result wins, and then the lowest rank.
Verdict CellRunner::agreed(Verdict own) const {
  beat_();
  // A peer's call may still touch this rank's buffers.
  mpi::Barrier(topology_.world.comm);
  if (const std::optional<std::string> library = take_trapped_fault())
    own = {Result::crash, *library + " touched the GPU buffer with the CPU (SIGSEGV)"};
  const int size = topology_.world.size;
  const int score = static_cast<int>(own.result) * size + size - 1 - topology_.world.rank;
  const auto worst = static_cast<int>(largest(score));
  return {static_cast<Result>(worst / size), worst == score ? own.detail : ""};
}

double CellRunner::largest(double own) const {
  double result = 0;
  mpi::Allreduce(&own, &result, 1, abi::predefined().double_type, abi::predefined().max,
                 topology_.world.comm);
  return result;
}

}  // namespace mpimedic::probe
