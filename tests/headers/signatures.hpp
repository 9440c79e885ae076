// Whether our declarations pass a vendor's functions what the vendor's own do.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace mpimedic::test {

constexpr bool same(long ours, long theirs) { return ours == theirs; }

// For a structure of ours that grows from version to version: -1 if it states its size and so may be shorter,
// and 1 if it leaves room.
template <class Ours>
inline constexpr int size_leeway = 0;

template <class Ours, class Theirs>
constexpr bool alike();

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool same_signature(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  return alike<OurResult, TheirResult>() && (alike<Ours, Theirs>() && ...);
}

template <class Type>
concept Complete = std::is_object_v<Type> && requires {
  sizeof(Type);
};

// Types are alike if they have the same size, and so has whatever complete type both point to.
template <class Ours, class Theirs>
constexpr bool alike() {
  using OurPointee = std::remove_cv_t<std::remove_pointer_t<Ours>>;
  using TheirPointee = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
  if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>) {
    return std::is_same_v<Ours, Theirs>;
  } else if constexpr (!std::is_pointer_v<Ours> || !std::is_pointer_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) || size_leeway<Ours> == (sizeof(Ours) < sizeof(Theirs) ? -1 : 1);
  } else if constexpr (std::is_function_v<OurPointee> && std::is_function_v<TheirPointee>) {
    return same_signature(Ours{}, Theirs{});
  } else if constexpr (Complete<OurPointee> && Complete<TheirPointee>) {
    return alike<OurPointee, TheirPointee>();
  } else {
    return true;
  }
}

}  // namespace mpimedic::test

#define SAME_PLACE(Ours, our_field, Theirs, their_field)                      \
  static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field) && \
                sizeof(std::declval<Ours>().our_field) == sizeof(std::declval<Theirs>().their_field))
