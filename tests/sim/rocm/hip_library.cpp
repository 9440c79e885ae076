// All of libamdhip64.so.6: each call passes its arguments on.
#include "hip_table.hpp"

// Applies F to each type of a list, with a name for the parameter.
#define EACH(F, ...) __VA_OPT__(EACH_1(F, __VA_ARGS__))
#define EACH_1(F, type, ...) F(type, a) __VA_OPT__(, EACH_2(F, __VA_ARGS__))
#define EACH_2(F, type, ...) F(type, b) __VA_OPT__(, EACH_3(F, __VA_ARGS__))
#define EACH_3(F, type, ...) F(type, c) __VA_OPT__(, EACH_4(F, __VA_ARGS__))
#define EACH_4(F, type, ...) F(type, d) __VA_OPT__(, EACH_5(F, __VA_ARGS__))
#define EACH_5(F, type, ...) F(type, e) __VA_OPT__(, EACH_6(F, __VA_ARGS__))
#define EACH_6(F, type, ...) F(type, f) __VA_OPT__(, EACH_7(F, __VA_ARGS__))
#define EACH_7(F, type, ...) F(type, g) __VA_OPT__(, F(__VA_ARGS__, h))
#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name

#define FORWARD(result, name, ...)                        \
  extern "C" result name(EACH(PARAMETER, __VA_ARGS__)) {  \
    return hipSimTable.name(EACH(ARGUMENT, __VA_ARGS__)); \
  }
#define FORWARD_CALL(name, ...) FORWARD(hipError_t, name, __VA_ARGS__)
#define FORWARD_TEXT(name, ...) FORWARD(const char*, name, __VA_ARGS__)

namespace sim {

HIP_SIM_ERROR_CALLS(FORWARD_CALL)
HIP_SIM_TEXT_CALLS(FORWARD_TEXT)

}  // namespace sim
