// The instructions that the simulator knows, each under its full spelling, such as "mad.lo.u32".
#pragma once

#include <optional>
#include <string_view>

#include "program.hpp"

namespace sim::ptx {

struct Type {
  enum Class { predicate, bits, integer, real };

  Class of;
  std::size_t bytes;

  bool accepts(Type other) const {
    return bytes == other.bytes && (of == other.of || of == bits || other.of == bits);
  }
};

constexpr Type kPredicate{Type::predicate, 0};
constexpr Type kAddress{Type::integer, 8};

// From a name such as ".u32".
std::optional<Type> find_type(std::string_view name);

struct Operation {
  Action action;
  std::vector<Type> operands = {};  // the result first; an address is not listed
  Function function = nullptr;
  std::size_t memory_bytes = 0;  // of a load or a store that is narrower than its register
};

const Operation* find_operation(std::string_view spelling);

}  // namespace sim::ptx
