// One call in progress: its row of the table and its arguments, which staging replaces in place.
#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "abi/pmpi.hpp"
#include "guard/table/table.hpp"

namespace mpimedic::guard {

using abi::Handle;
using abi::Word;

// Which of its two names the program called.
enum class Entry : std::uint8_t { mpi, pmpi };

struct Invocation {
  const Call* call;
  Entry entry;
  void* next;  // the definition behind ours
  std::array<Word, max_parameters> arguments;

  int integer(Index index) const { return static_cast<int>(arguments[index]); }
  Handle handle(Index index) const { return abi::to_handle(arguments[index]); }

  template <class Target = void>
  Target* pointer(Index index) const {
    return reinterpret_cast<Target*>(arguments[index]);
  }

  std::int64_t number(Index index, bool wide) const { return wide ? arguments[index] : integer(index); }

  std::int64_t element(Index index, std::size_t position, bool wide) const {
    return wide ? pointer<std::int64_t>(index)[position] : pointer<int>(index)[position];
  }

  template <class Value>
  void set(Index index, Value value) {
    arguments[index] = abi::to_word(value);
  }

  // A function ignores the arguments past its own, so one signature serves all.
  int forward() const {
    const auto pass = [this](auto... words) {
      return reinterpret_cast<int (*)(decltype(words)...)>(next)(words...);
    };
    return std::apply(pass, arguments);
  }
};

}  // namespace mpimedic::guard
