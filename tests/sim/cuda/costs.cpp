#include "costs.hpp"

#include <algorithm>

namespace sim {
namespace {

constexpr double kKib = 1 << 10, kMib = 1 << 20;

// 26 copies of 512 B to the host take 45 with one wait, and 173 with a wait each. So one alone takes 6.65,
// and each further one 1.55. A call can take no longer than that, and is taken to take about as long.
constexpr double kCall = 1.5, kTransferSetup = 1.55, kNotice = 6.65 - kCall - kTransferSetup;
// To the host and back takes 619 for 16 MiB, and 2,438 for 64 MiB.
constexpr double kPerBusByte = (2438 - 619) / (2 * 48 * kMib);
// 64 MiB to pageable memory, over the same to pinned.
constexpr double kPageable = 4.6;
// A face of 36,864 rows takes 109 to the host and back, of which the calls and the bytes explain 24.
constexpr double kPerTransferRow = (109.0 - 24) / (2 * 36864);
// 26 halo messages take 163 to the host and back, of which all the above explains 118. They have 512 slices.
constexpr double kPerTransferSlice = (163.0 - 118) / (2 * 512);

// To the host and back takes 12.0 for 8 B and 17.1 for 16 KiB, of which the way out takes 6.65 and 6.95.
constexpr double kUploadSetup = 12.0 - 6.65 - kCall - kNotice;
constexpr double kPerUploadByte = (17.1 - 6.95 - (12.0 - 6.65)) / (16 * kKib);

// Within the device one small copy takes 9.4, and 26 take 108, of which their rows explain 5.5.
constexpr double kComputeSetup = (108 - 5.5 - 9.4) / 25, kComputeNotice = 9.4 - kCall - kComputeSetup;
// The face takes 31.9.
constexpr double kPerDeviceRow = (31.9 - 9.4) / 36864;
// 16 MiB take 15.9, and 64 MiB take 54.6. Each byte is read and written.
constexpr double kCachedBytes = 32 * kMib;
constexpr double kPerCachedByte = (15.9 - 9.4) / kCachedBytes, kPerDeviceByte = (54.6 - 15.9) / (96 * kMib);

// 64 MiB take 28 ms.
constexpr double kPerPinnedByte = 28'000 / (64 * kMib);

double times(std::size_t count, double each) { return static_cast<double>(count) * each; }

}  // namespace

Cost cost_of_transfer(Engine engine, const CopyShape& shape, bool pageable) {
  const double setup =
      kTransferSetup + times(shape.rows - 1, kPerTransferRow) + times(shape.slices - 1, kPerTransferSlice);
  const double bytes = times(shape.bytes, kPerBusByte);
  // The calling thread moves pageable bytes through a pinned buffer.
  return {engine, kCall + (pageable ? (kPageable - 1) * bytes : 0), setup, bytes, kNotice};
}

Cost cost_of_small_upload(std::size_t bytes) {
  return {Engine::compute, kCall + times(bytes, kPerUploadByte), kUploadSetup, 0, kNotice};
}

Cost cost_of_copy_on_device(const CopyShape& shape) {
  Cost cost = cost_of_kernel({.device = 2 * shape.bytes});
  cost.setup += times(shape.rows - 1, kPerDeviceRow);
  return cost;
}

// A small kernel takes 10, as a small copy within the device does.
Cost cost_of_kernel(const Traffic& traffic) {
  const double all = times(traffic.device, 1), cached = std::min(all, kCachedBytes);
  const double bytes =
      cached * kPerCachedByte + (all - cached) * kPerDeviceByte + times(traffic.host, kPerBusByte);
  return {Engine::compute, kCall, kComputeSetup, bytes, kComputeNotice};
}

// A piece of a pipeline takes about 5 more than its bytes, as if its stream stood still until it was noticed.
Cost cost_of_event() { return {Engine::none, kCall, kNotice}; }

double cost_of_pinning(std::size_t bytes) { return times(bytes, kPerPinnedByte); }

}  // namespace sim
