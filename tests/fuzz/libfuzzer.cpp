// libFuzzer's entry. $FUZZ_TARGET names the target.
#include <cstdint>

#include "fuzz/targets.hpp"
#include "record/system.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace mpimedic;
  static const fuzz::Target target = fuzz::target_named(record::environment_value("FUZZ_TARGET"));
  target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
