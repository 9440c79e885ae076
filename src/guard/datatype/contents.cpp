#include "guard/datatype/contents.hpp"

#include <stdexcept>

namespace mpimedic::guard {

// Where the _c forms exist, the others refuse a type that was made with large counts.
Envelope Envelope::of(abi::Handle type) {
  Envelope envelope;
  if (pmpi::Type_get_envelope_c) {
    const int result = pmpi::Type_get_envelope_c(type, &envelope.integers, &envelope.addresses,
                                                 &envelope.large_counts, &envelope.types, &envelope.combiner);
    return result == abi::success ? envelope : Envelope{};
  }
  int integers = 0;
  int addresses = 0;
  int types = 0;
  if (pmpi::Type_get_envelope(type, &integers, &addresses, &types, &envelope.combiner) != abi::success)
    return {};
  return {envelope.combiner, integers, addresses, 0, types};
}

bool Envelope::basic() const {
  const abi::Combiners& known = abi::constants().combiner;
  return named() || combiner == known.f90_real || combiner == known.f90_complex ||
         combiner == known.f90_integer || combiner == known.value_index;
}

Contents::Contents(abi::Handle type, const Envelope& envelope)
    : integers_(envelope.integers), addresses_(envelope.addresses), large_counts_(envelope.large_counts) {
  types_.resize(envelope.types);
  const int result =
      pmpi::Type_get_contents_c
          ? pmpi::Type_get_contents_c(type, envelope.integers, envelope.addresses, envelope.large_counts,
                                      envelope.types, integers_.data(), addresses_.data(),
                                      large_counts_.data(), types_.data())
          : pmpi::Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types,
                                    integers_.data(), addresses_.data(), types_.data());
  if (result != abi::success) throw std::out_of_range("no contents");
}

Contents::~Contents() {
  for (std::size_t i = 0; i < types_.size(); ++i) {
    if (!Envelope::of(types_[i]).basic()) pmpi::Type_free(abi::HandleSlot(types_[i]).address());
  }
}

std::vector<std::int64_t> Contents::list(std::int64_t (Contents::*next)(), std::int64_t length) {
  std::vector<std::int64_t> values(length);
  for (std::int64_t& value : values) value = (this->*next)();
  return values;
}

}  // namespace mpimedic::guard
