#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdio>

#include "loaded_driver.hpp"
#include "peer.hpp"

namespace conformance {
namespace {

void say_which_driver() {
  Dl_info library{};
  int version = 0;
  char device[128];
  dladdr(require_symbol("cuInit"), &library);
  must(cuInit(0));
  must(cuDriverGetVersion(&version));
  must(cuDeviceGetName(device, sizeof device, 0));
  const bool simulated = find_symbol("cudaSimGetCounters") != nullptr;
  std::printf("Ran on %s: %s, version %d, %s\n", simulated ? "the SIMULATED driver" : "a REAL driver",
              library.dli_fname, version, device);
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == conformance::Peer::kArgument) return conformance::Peer::serve();
  testing::InitGoogleTest(&argc, argv);
  conformance::start_death_tests_afresh();
  const int status = RUN_ALL_TESTS();
  if (testing::FLAGS_gtest_list_tests) return status;
  try {
    conformance::say_which_driver();
  } catch (const std::exception& error) {
    std::printf("No usable CUDA driver: %s\n", error.what());
    return 1;
  }
  return status;
}
