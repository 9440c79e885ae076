// A small generator (SplitMix64) that gives the same numbers with every compiler and library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace mpimedic::test {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  // An independent generator for each `key`; this one does not advance.
  Random branch(std::uint64_t key) const { return Random(Random(Random(state_).next() + key).next()); }

  int below(int limit) { return static_cast<int>(next() % limit); }
  int between(int lowest, int highest) { return lowest + below(highest - lowest + 1); }
  bool one_in(int chances) { return below(chances) == 0; }

  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[next() % values.size()];
  }

  template <class Value>
  const Value& pick(const std::vector<Value>& values) {
    return values[next() % values.size()];
  }

  // The numbers below `count`, in random order.
  std::vector<int> permutation(int count) {
    std::vector<int> numbers(count);
    for (int i = 0; i < count; ++i) {
      numbers[i] = i;
      std::swap(numbers[i], numbers[below(i + 1)]);
    }
    return numbers;
  }

 private:
  std::uint64_t state_;
};

}  // namespace mpimedic::test
