// How a datatype was constructed, as MPI tells it.
#pragma once

#include <cstdint>
#include <vector>

#include "abi/pmpi.hpp"

namespace mpimedic::guard {

struct Envelope {
  int combiner = abi::absent;  // absent if MPI rejects the handle
  std::int64_t integers = 0, addresses = 0, large_counts = 0, types = 0;

  static Envelope of(abi::Handle type);

  bool named() const { return combiner == abi::constants().combiner.named; }
  // Predefined, so that it has no parts and must not be freed.
  bool basic() const;
};

// The constructor's arguments, to be read in the order of its parameters.
class Contents {
 public:
  Contents(abi::Handle type, const Envelope& envelope);
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents();

  // The large-count constructors keep counts and addresses in one list of their own.
  std::int64_t integer() { return integers_.at(next_integer_++); }
  std::int64_t count() { return large_counts_.empty() ? integer() : large_counts_.at(next_large_++); }
  std::int64_t address() { return large_counts_.empty() ? addresses_.at(next_address_++) : count(); }

  std::vector<std::int64_t> list(std::int64_t (Contents::*next)(), std::int64_t length);

  abi::Handle type(std::size_t index) const { return types_[index]; }

 private:
  std::vector<int> integers_;
  std::vector<std::int64_t> addresses_, large_counts_;
  abi::HandleArray types_;
  std::size_t next_integer_ = 0, next_address_ = 0, next_large_ = 0;
};

}  // namespace mpimedic::guard
