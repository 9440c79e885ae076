// One use of an operation: what the buffers hold before, the MPI calls, and what must have arrived.
#pragma once

#include <functional>
#include <string>

#include "probe/buffers.hpp"
#include "probe/mpi.hpp"

namespace mpimedic::probe {

struct Round {
  Group group;
  std::size_t count;  // doubles in the message; a collective shares them out among the ranks
  int variant;
  std::size_t salt;  // differs from round to round, so that stale data shows
  std::string file;  // the same on all ranks of the group

  // What a rank sends. These are whole numbers, so their sum does not depend on the order.
  Values values_of(int rank, std::size_t length) const { return values_of(rank, 0, length); }
  Values values_of(int rank, std::size_t first, std::size_t length) const {
    constexpr std::size_t modulus = 1U << 16;
    const std::size_t start = 7919 * static_cast<std::size_t>(rank) + 101 * salt;
    Values values(length);
    for (std::size_t at = first; at < first + length; ++at)
      values[at - first] = static_cast<double>(1 + (start + 31 * at + at / 2039) % modulus);
    return values;
  }
};

// In a receive buffer, wherever nothing has arrived.
inline constexpr double untouched = -1;

struct Exchange {
  Values sent;
  Values expected;
  std::function<void(void* send, void* receive)> run;
  Values initial{};  // of the receive buffer, unless all of it is `untouched`
  // For data that does not arrive in the receive buffer.
  std::function<Values()> arrived{};
};

// The further variants of a message go to the rank itself. Those of a reduction have other types and
// operators.
constexpr int variant_count(record::Operation operation) {
  using enum record::Operation;
  if (operation == allreduce || operation == iallreduce) return 4;
  return operation == isend || operation == sendrecv || operation == vector ? 2 : 1;
}

Exchange message_exchange(record::Operation operation, const Round& round);
Exchange collective_exchange(record::Operation operation, const Round& round);
Exchange one_sided_exchange(record::Operation operation, const Round& round);
Exchange file_exchange(record::Operation operation, const Round& round);

}  // namespace mpimedic::probe
