#include "guard/verify/contents.hpp"

#include <algorithm>
#include <string_view>

#include "guard/staging/transfer.hpp"

namespace mpimedic::guard::verify {
namespace {

constexpr std::int64_t most_intervals = 1 << 20;

std::size_t hash_of_bytes(std::int64_t address, std::int64_t size) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(address), static_cast<std::size_t>(size)});
}

bool is_there(std::int64_t address, bool may_be_on_gpu) {
  return device::surely_host(address) || (may_be_on_gpu && device::locate(address).on_gpu()) ||
         device::cpu_can_read(address);
}

}  // namespace

Contents::Contents(const Invocation& invocation, const Buffer& buffer, bool written) {
  Operand operand(invocation, buffer);
  operand.load_neighbours();
  for (int i = 0; i < operand.block_count(); ++i) {
    const Block block = operand.block(i);
    const std::int64_t count = written ? block.writes : block.writes == 0 ? block.reads : 0;
    if (count == 0 || (!block.plan->dense && !block.plan->flat)) continue;
    for_each_run(*block.plan, count, count * block.plan->bounds.size, [&](Run run) {
      run.offset += static_cast<std::int64_t>(block.address);
      run.packed_offset += bytes_;
      runs_.push_back(std::move(run));
    });
    bytes_ += count * block.plan->bounds.size;
  }
  if (!runs_.empty() && device::driver_loaded()) gpu_memory_ = operand.find_gpu_memory();
}

std::vector<Interval> Contents::intervals() const {
  std::vector<Interval> all;
  for (const Run& run : runs_) {
    if (std::ssize(all) + run.blocks() > most_intervals) return {};
    for_each_block(run, [&](std::int64_t at, std::int64_t /*packed*/) {
      all.push_back({at, at + run.width});
    });
  }
  std::ranges::sort(all, {}, &Interval::begin);
  std::vector<Interval> joined;
  for (const Interval& next : all) {
    if (joined.empty() || next.begin > joined.back().end) joined.push_back(next);
    joined.back().end = std::max(joined.back().end, next.end);
  }
  return joined;
}

std::optional<std::size_t> Contents::hash() const {
  for (const Run& run : runs_) {
    const Interval bounds = run.bounds();
    if (!is_there(bounds.begin, gpu_memory_.has_value()) ||
        !is_there(bounds.end - 1, gpu_memory_.has_value()))
      return std::nullopt;
  }
  if (!gpu_memory_) {
    std::size_t hash = 0;
    for (const Run& run : runs_)
      for_each_block(run, [&](std::int64_t at, std::int64_t /*packed*/) {
        hash = hash * 31 + hash_of_bytes(at, run.width);
      });
    return hash;
  }
  const HostBlock copy = host_pool().take(bytes_, *gpu_memory_);
  Transfer transfer(Direction::to_check);
  for (const Run& run : runs_) transfer.add(0, copy.data(), run);
  transfer.finish();
  return hash_of_bytes(reinterpret_cast<std::int64_t>(copy.data()), bytes_);
}

}  // namespace mpimedic::guard::verify
