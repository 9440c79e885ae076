// The cells of `check`'s table: what the probe runs, and what a profile can speak of.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <optional>
#include <string_view>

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

enum class Memory { host, device, pool, managed };
inline constexpr std::array<std::string_view, 4> memory_names{"host", "device", "pool", "managed"};

// The CPU can read the other two.
constexpr bool is_device_memory(Memory memory) { return memory == Memory::device || memory == Memory::pool; }

// Where the ranks of an exchange are.
enum class Scope { same_node, cross_node };
inline constexpr std::array<std::string_view, 2> scope_names{"same-node", "cross-node"};

// Of those that have run, the worse come later.
enum class Result { not_tested, ok, wrong_data, error, timeout, crash };
inline constexpr std::array<std::string_view, 6> result_names{"not-tested", "ok",      "wrong-data",
                                                              "error",      "timeout", "crash"};

// MPIs change their protocol with the size. A small cell runs the steps up to its size, and a large cell
// those after them.
inline constexpr std::array<std::size_t, 5> size_steps{8, 1 << 10, 8 << 10, 64 << 10, 1 << 20};
inline constexpr std::size_t small_bytes = size_steps[1];
inline constexpr std::size_t large_bytes = size_steps.back();

// The step that speaks for a message of this size.
constexpr std::size_t step_for(std::size_t bytes) {
  return static_cast<std::size_t>(std::lower_bound(size_steps.begin(), size_steps.end() - 1, bytes) -
                                  size_steps.begin());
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

template <class Enum>
constexpr auto name_of(Enum value) -> std::remove_cvref_t<decltype(names_of(value)[0])> {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <class Enum>
constexpr std::optional<Enum> named(std::string_view name) {
  const auto& names = names_of(Enum{});
  const auto found = std::find(names.begin(), names.end(), name);
  return found != names.end() ? std::optional(static_cast<Enum>(found - names.begin())) : std::nullopt;
}

}  // namespace mpimedic::record
