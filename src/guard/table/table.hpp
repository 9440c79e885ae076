// The rows of calls.def as data.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "guard/table/call.hpp"

// Lets a row name its own parameters.
#define MPIMEDIC_POSITIONS(...) enum : Index { __VA_ARGS__ __VA_OPT__(, ) arity }
#define MPIMEDIC_TEXT(...) #__VA_ARGS__
#define MPIMEDIC_EXPANDED(parameters) MPIMEDIC_TEXT parameters

// A row as a constant `Call`.
#define MPIMEDIC_ROW(name, kind, parameters, ...)                                                 \
  [] {                                                                                            \
    MPIMEDIC_POSITIONS parameters;                                                                \
    static_assert(arity <= max_parameters);                                                       \
    return describe(#name, MPIMEDIC_EXPANDED(parameters), Kind::kind __VA_OPT__(, ) __VA_ARGS__); \
  }()

namespace mpimedic::guard {

enum class CallId : std::uint16_t {
#define MPIMEDIC_CALL(name, ...) name,
#include "guard/table/calls.def"
#undef MPIMEDIC_CALL
  count
};

inline constexpr std::size_t call_count = static_cast<std::size_t>(CallId::count);

// Hidden here too, so that the address of a row is a constant.
[[gnu::visibility("hidden")]] extern const std::array<Call, call_count> calls;

inline const Call& call_of(CallId id) { return calls[static_cast<std::size_t>(id)]; }
inline CallId id_of(const Call& call) { return static_cast<CallId>(&call - calls.data()); }

// The table puts each _c form right after the form with int counts.
inline const Call& small_form_of(const Call& large) { return *(&large - 1); }

}  // namespace mpimedic::guard
