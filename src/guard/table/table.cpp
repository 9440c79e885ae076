#include "guard/table/table.hpp"

namespace mpimedic::guard {

#define MPIMEDIC_TEXT(...) #__VA_ARGS__

#define MPIMEDIC_CALL(name, kind, parameters, ...)                                                \
  [] {                                                                                            \
    MPIMEDIC_POSITIONS parameters;                                                                \
    static_assert(arity <= max_parameters);                                                       \
    return describe(#name, MPIMEDIC_EXPANDED(parameters), Kind::kind __VA_OPT__(, ) __VA_ARGS__); \
  }(),
#define MPIMEDIC_EXPANDED(parameters) MPIMEDIC_TEXT parameters

constinit const std::array<Call, call_count> calls{
#include "guard/table/calls.def"
};

}  // namespace mpimedic::guard
