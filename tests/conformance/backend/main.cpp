#include <cstdio>

#include "owner.hpp"

namespace conformance {
namespace {

// Their suites' names begin with that of the runtime.
void leave_out_other_runtimes() {
  std::string& filter = testing::FLAGS_gtest_filter;
  if (filter.find('-') == std::string::npos) filter += '-';
  if (vendor_under_test() != GpuVendor::amd) filter += ":Hsa*:Hip*";
  if (vendor_under_test() != GpuVendor::intel) filter += ":LevelZero*";
}

int run_suites() {
  start_death_tests_afresh();
  leave_out_other_runtimes();
  const int status = RUN_ALL_TESTS();
  if (testing::FLAGS_gtest_list_tests) return status;
  const std::string devices = backend().visible_devices();
  // By its name, since a real loader hides the control calls.
  std::printf("Ran on %s %s: %s, %s", devices.starts_with("Simulated") ? "the SIMULATED" : "a REAL",
              runtime_of(vendor_under_test()), backend().driver_file().c_str(),
              devices.substr(0, devices.find('\n') + 1).c_str());
  return status;
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) try {
  if (argc == 2 && argv[1] == conformance::Owner::kArgument) return conformance::Owner::serve();
  testing::InitGoogleTest(&argc, argv);
  return conformance::run_suites();
} catch (const std::exception& error) {
  std::printf("No usable GPU: %s\n", error.what());
  return 1;
} catch (const mpimedic::device::Error& error) {
  std::printf("No usable GPU: %s failed with %s\n", error.call, error.name);
  return 1;
}
