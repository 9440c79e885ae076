// How `mpimedic test` reaches its parts in other processes: ctest/WrapTests.cmake, the steps and the hook.
#pragma once

namespace mpimedic::suite {

// Commands of mpimedic that only it starts.
namespace verb {
inline constexpr const char* step = "test-step";          // NUMBER COMMAND...: ctest starts it for a test
inline constexpr const char* launcher = "test-launcher";  // COMMAND...: the hook starts it for a launcher
inline constexpr const char* rank = "test-rank";          // VARIABLE=VALUE... exec ...: for each rank
}  // namespace verb

namespace variable {
inline constexpr const char* command = "MPIMEDIC_SUITE_COMMAND";  // the path of mpimedic
inline constexpr const char* build = "MPIMEDIC_SUITE_BUILD";
inline constexpr const char* folder = "MPIMEDIC_SUITE_FOLDER";  // ctest's, for this mode
inline constexpr const char* mode = "MPIMEDIC_SUITE_MODE";
inline constexpr const char* repeats = "MPIMEDIC_SUITE_REPEATS";  // not empty under ctest's --repeat
// The test's number. It is set only while no launcher has been seen.
inline constexpr const char* test = "MPIMEDIC_SUITE_TEST";
inline constexpr const char* renamings = "MPIMEDIC_SUITE_RENAMINGS";
}  // namespace variable

inline constexpr const char* hook_file = "libmpimedic-test.so";

}  // namespace mpimedic::suite
