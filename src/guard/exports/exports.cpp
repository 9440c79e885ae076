// The exported functions: MPI_X and PMPI_X for each row of the table. Fortran bindings call either.
#include "guard/exports/entry.hpp"

// Turns (a, b) into (Word a, Word b), for up to max_parameters names.
#define TYPED_1(first, ...) Word first
#define TYPED_2(first, ...) Word first __VA_OPT__(, TYPED_1(__VA_ARGS__))
#define TYPED_3(first, ...) Word first __VA_OPT__(, TYPED_2(__VA_ARGS__))
#define TYPED_4(first, ...) Word first __VA_OPT__(, TYPED_3(__VA_ARGS__))
#define TYPED_5(first, ...) Word first __VA_OPT__(, TYPED_4(__VA_ARGS__))
#define TYPED_6(first, ...) Word first __VA_OPT__(, TYPED_5(__VA_ARGS__))
#define TYPED_7(first, ...) Word first __VA_OPT__(, TYPED_6(__VA_ARGS__))
#define TYPED_8(first, ...) Word first __VA_OPT__(, TYPED_7(__VA_ARGS__))
#define TYPED_9(first, ...) Word first __VA_OPT__(, TYPED_8(__VA_ARGS__))
#define TYPED_10(first, ...) Word first __VA_OPT__(, TYPED_9(__VA_ARGS__))
#define TYPED_11(first, ...) Word first __VA_OPT__(, TYPED_10(__VA_ARGS__))
#define TYPED_12(first, ...) Word first __VA_OPT__(, TYPED_11(__VA_ARGS__))
#define TYPED_13(first, ...) Word first __VA_OPT__(, TYPED_12(__VA_ARGS__))
#define TYPED(...) (__VA_OPT__(TYPED_13(__VA_ARGS__)))

#define TEXT(...) #__VA_ARGS__
#define AFTER_CALLER(...) (__builtin_return_address(0) __VA_OPT__(, ) __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` brings its own
#define EXPORT(symbol, name, entry, kind, parameters)                                   \
  extern "C" [[gnu::visibility("default"), gnu::flatten]] int symbol TYPED parameters { \
    return wrapper<CallId::name, Entry::entry, Kind::kind, shortcut_of_##name,          \
                   message_of(Kind::kind, TEXT parameters)>                             \
        AFTER_CALLER parameters;                                                        \
  }

#define MPIMEDIC_CALL(name, kind, parameters, ...)              \
  constexpr Shortcut shortcut_of_##name = [] {                  \
    MPIMEDIC_POSITIONS parameters;                              \
    return shortcut_for(Kind::kind __VA_OPT__(, ) __VA_ARGS__); \
  }();                                                          \
  EXPORT(name, name, mpi, kind, parameters)                     \
  EXPORT(P##name, name, pmpi, kind, parameters)
// NOLINTEND(bugprone-macro-parentheses)

namespace mpimedic::guard {

constexpr watch::Message message_of(Kind kind, std::string_view parameters) {
  using enum watch::Message;
  if (kind != Kind::blocking && kind != Kind::nonblocking) return other;
  if (parameters.starts_with("buf, count, datatype, dest, tag, comm")) return plain_send;
  if (parameters.starts_with("buf, count, datatype, source, tag, comm")) return plain_receive;
  return parameters.find(" dest,") != std::string_view::npos ? other_send : other;
}

#include "guard/table/calls.def"

}  // namespace mpimedic::guard
