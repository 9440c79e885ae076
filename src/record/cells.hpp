// The cells of `check`'s table: what the probe runs, and what a profile can speak of.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <optional>
#include <string_view>

#include "record/gpu_vendor.hpp"
#include "record/names.hpp"

namespace mpimedic::record {

enum class Operation {
  send,
  isend,
  sendrecv,
  vector,
  bcast,
  ibcast,
  allgather,
  alltoall,
  allreduce,
  iallreduce,
  put,
  get,
  accumulate,
  file_write,
  file_read,
  // Only `check --io` runs these.
  file_strided,
  file_shared,
};
inline constexpr std::array<std::string_view, 17> operation_names{
    "send",       "isend",      "sendrecv",  "vector",       "bcast",      "ibcast",
    "allgather",  "alltoall",   "allreduce", "iallreduce",   "put",        "get",
    "accumulate", "file-write", "file-read", "file-strided", "file-shared"};

// An MPI serves each of these with another part of itself.
enum class Family { message, collective, one_sided, file };

constexpr Family family_of(Operation operation) {
  if (operation <= Operation::vector) return Family::message;
  if (operation <= Operation::iallreduce) return Family::collective;
  return operation <= Operation::accumulate ? Family::one_sided : Family::file;
}

// Only these can be passed through: the MPI chooses the code of the others by the window and by the file
// system, so a proof on one says nothing of the next.
constexpr bool can_be_proven(Operation operation) { return family_of(operation) <= Family::collective; }

enum class Memory { host, device, pool, mapped, managed };
inline constexpr std::array<std::string_view, 5> memory_names{"host", "device", "pool", "mapped", "managed"};
inline constexpr std::array memories{Memory::host, Memory::device, Memory::pool, Memory::mapped,
                                     Memory::managed};

// The CPU can read the other two.
constexpr bool is_device_memory(Memory memory) { return memory != Memory::host && memory != Memory::managed; }

// Of the kinds that the probe makes. AMD's managed memory is the host's, to an MPI as to the guard.
constexpr bool has_memory(GpuVendor vendor, Memory memory) {
  if (memory == Memory::managed) return vendor != GpuVendor::amd;
  return vendor == GpuVendor::nvidia || memory <= Memory::device;
}

// Where the ranks of an exchange are.
enum class Scope { same_node, cross_node };
inline constexpr std::array<std::string_view, 2> scope_names{"same-node", "cross-node"};

// Of those that have run, the worse come later.
enum class Result { not_tested, ok, wrong_data, error, timeout, crash };
inline constexpr std::array<std::string_view, 6> result_names{"not-tested", "ok",      "wrong-data",
                                                              "error",      "timeout", "crash"};

// MPIs change their protocol with the size. A small cell runs the steps up to its size, a large cell those
// after them, and a huge cell the last. That one is twice the largest fragment into which UCX and Open MPI
// cut a message by default.
inline constexpr std::array<std::size_t, 6> size_steps{8, 1 << 10, 8 << 10, 64 << 10, 1 << 20, 8 << 20};
inline constexpr std::size_t small_bytes = size_steps[1];
inline constexpr std::size_t large_bytes = size_steps[4];
inline constexpr std::size_t huge_bytes = size_steps[5];
// From here on a message may no longer fit one transfer of a network adapter.
inline constexpr std::size_t next_protocol_bytes = 1 << 30;

// The nearest step that is no smaller. Past the last, it is the number of steps.
constexpr std::size_t step_for(std::size_t bytes) {
  return static_cast<std::size_t>(std::ranges::lower_bound(size_steps, bytes) - size_steps.begin());
}

// An MPI has code of its own for each.
struct Reduction {
  enum class Operator { sum, max, min };
  enum class Type { of_double, of_float, of_int };

  Operator op;
  Type type;
  bool in_place;

  bool operator==(const Reduction&) const = default;
};

// A cell runs the first few, or all. Stored profiles rely on this order.
inline constexpr auto reductions = [] {
  using enum Reduction::Operator;
  using enum Reduction::Type;
  return std::to_array<Reduction>({{sum, of_double, false},
                                   {max, of_float, false},
                                   {min, of_int, false},
                                   {sum, of_double, true},
                                   {sum, of_float, false},
                                   {sum, of_float, true},
                                   {sum, of_int, false},
                                   {sum, of_int, true},
                                   {max, of_double, false},
                                   {max, of_double, true},
                                   {max, of_float, true},
                                   {max, of_int, false},
                                   {max, of_int, true},
                                   {min, of_double, false},
                                   {min, of_double, true},
                                   {min, of_float, false},
                                   {min, of_float, true},
                                   {min, of_int, true}});
}();
// All that cells run on the host or under the guard, and that a profile of version 1 has proven.
inline constexpr std::size_t basic_reductions = 4;

constexpr std::size_t reductions_run(std::size_t bytes) {
  return bytes > large_bytes ? 6 : reductions.size();
}

struct Cell {
  Scope scope = Scope::same_node;
  Memory memory = Memory::host;
  std::size_t bytes = 0;
  Operation operation = Operation::send;

  auto operator<=>(const Cell&) const = default;
};

constexpr const auto& names_of(Operation /*tag*/) { return operation_names; }
constexpr const auto& names_of(Memory /*tag*/) { return memory_names; }
constexpr const auto& names_of(Scope /*tag*/) { return scope_names; }
constexpr const auto& names_of(Result /*tag*/) { return result_names; }

}  // namespace mpimedic::record
