// A call's arguments inside its wrapper, where they should stay in the registers that they came in. One
// function that takes them by reference and is not inlined would move them all to memory.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "guard/table/invocation.hpp"

namespace mpimedic::guard {

template <const Call& call>
struct HeldArguments {
  static constexpr std::make_index_sequence<call.arity> positions{};

  std::array<Word, call.arity> words;

  [[gnu::always_inline]] Word operator[](Index index) const { return words[index]; }
  [[gnu::always_inline]] int integer(Index index) const { return static_cast<int>(words[index]); }
  [[gnu::always_inline]] void* pointer(Index index) const { return reinterpret_cast<void*>(words[index]); }

  template <class Function>
  [[gnu::always_inline]] int pass_to(Function function) const {
    return pass_to(function, positions);
  }

  [[gnu::always_inline]] int forward(void* next) const {
    return pass_to([next](auto... all) { return reinterpret_cast<int (*)(decltype(all)...)>(next)(all...); });
  }

  // For a function call that only some paths make. A compiler that must keep the arguments across it saves
  // them on every path, which doubles a wrapper's cost. So they are put away here, and taken back.
  template <class Result, class... Parameters>
  [[gnu::always_inline]] Result aside(Result (*function)(Parameters...),
                                      std::type_identity_t<Parameters>... values) {
    constexpr std::size_t in_registers = std::min<std::size_t>(call.arity, 6);
    return aside<Result, Parameters...>(std::make_index_sequence<in_registers>(), function, values...);
  }

 private:
  template <class Function, std::size_t... i>
  [[gnu::always_inline]] int pass_to(Function function, std::index_sequence<i...> /*positions*/) const {
    return function(words[i]...);
  }

  template <class Result, class... Parameters, std::size_t... i>
  [[gnu::always_inline]] Result aside(std::index_sequence<i...> /*positions*/,
                                      Result (*function)(Parameters...),
                                      std::type_identity_t<Parameters>... values) {
    [[maybe_unused]] std::array<volatile Word, sizeof...(i)> put_away{words[i]...};
    const Result result = function(values...);
    ((words[i] = put_away[i]), ...);
    return result;
  }
};

}  // namespace mpimedic::guard
