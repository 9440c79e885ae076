#include "device/self_test.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <utility>
#include <vector>

#include "device/deferred.hpp"

namespace mpimedic::device {
namespace {

constexpr std::size_t area_bytes = 2 << 10;
using Bytes = std::vector<unsigned char>;

struct Fault {
  const char* text;
};

void require(bool condition, const char* otherwise) {
  if (!condition) throw Fault{otherwise};
}

std::uintptr_t address_of(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }

Bytes pattern(std::uint64_t seed) {
  Bytes bytes(area_bytes);
  for (unsigned char& byte : bytes) byte = (seed = seed * 6364136223846793005 + 1442695040888963407) >> 56;
  return bytes;
}

// The deadline allows for a GPU whose engines are busy with the program's work.
void poll_to_the_end(OwnedQueue& queue) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!queue->poll()) {
    if (std::chrono::steady_clock::now() > deadline) {
      std::ignore = queue.release();
      throw Fault{"a copy did not end"};
    }
    sched_yield();
  }
}

// Two allocations on the GPU, pinned memory and pageable memory. Each copy between them is also made by the
// CPU, between models of them.
class SelfTest {
 public:
  explicit SelfTest(const Allocation& near) : backend_(*near.backend), near_(near) {}
  SelfTest(const SelfTest&) = delete;
  SelfTest& operator=(const SelfTest&) = delete;

  // Memory that a copy may still reach is left as it is.
  ~SelfTest() {
    if (may_be_in_use_) return;
    for (const Allocation& allocation : on_gpu_) {
      if (allocation.on_gpu()) defer([allocation] { allocation.backend->free_spare(allocation); });
    }
    if (pinned_ != MAP_FAILED && backend_.unpin(pinned_)) munmap(pinned_, area_bytes);
  }

  // Gives memory that holds the seed's pattern.
  Allocation run(std::uint64_t seed) {
    allocate();
    check_classification();
    queue_ = backend_.queue_for(near_);
    for (const Area host : {pinned, pageable}) {
      check("a flat copy gave wrong bytes", host, {{3}, {5}, 1001});
      check("a copy of rows gave wrong bytes", host, {{8, 32}, {16, 48}, 24, 9});
      check("a copy of unaligned rows gave wrong bytes", host, {{1, 7}, {2, 13}, 5, 11});
      check("a copy of slices gave wrong bytes", host, {{4, 16, 5}, {12, 20, 7}, 12, 3, 6});
      check("a copy of unaligned slices gave wrong bytes", host, {{3, 3, 5}, {1, 9, 6}, 3, 5, 6});
      // Level Zero gets rows that lie far apart in this shape.
      check("a copy of slices of one row gave wrong bytes", host, {{5, 6, 9}, {2, 6, 4}, 6, 1, 7});
    }
    const Bytes contents = pattern(seed);
    const Box upload{{addresses_[second]}, {address_of(contents.data())}, area_bytes};
    queue_->copy({&upload, 1});
    queue_->wait();
    // The later one is likelier to lie inside a block of the runtime's, so that a peer needs its offset.
    return std::exchange(on_gpu_[second], {});
  }

 private:
  enum Area { first, second, pinned, pageable, areas };

  void allocate() {
    for (const Area area : {first, second}) {
      on_gpu_[area] = backend_.allocate_spare(area_bytes, near_).value_or(Allocation{});
      require(on_gpu_[area].on_gpu(), "it could not allocate a little GPU memory and find it again");
      addresses_[area] = on_gpu_[area].begin;
    }
    pinned_ = mmap(nullptr, area_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pinned_ != MAP_FAILED, "out of host memory");
    // Without it, copies are only slower.
    backend_.pin(pinned_, getpagesize(), near_);
    addresses_[pinned] = address_of(pinned_);
    addresses_[pageable] = address_of(pageable_.data());
  }

  void check_classification() {
    for (const Allocation& allocation : on_gpu_) {
      require(allocation.end - allocation.begin >= area_bytes &&
                  backend_.locate(allocation.begin + area_bytes - 1) == allocation,
              "it misjudged the extent of GPU memory");
      require(!backend_.says_host(allocation.begin + 1), "it took GPU memory for the host's");
    }
    for (const Area area : {pinned, pageable})
      require(!backend_.locate(addresses_[area]).on_gpu(), "it took host memory for the GPU's");
  }

  // The shape's addresses are offsets. It goes up, across and down, and each copy reads the last one's bytes.
  void check(const char* fault, Area host, const Box& shape) {
    const Box whole{{0}, {0}, area_bytes};
    const Box back{shape.from, shape.to, shape.width, shape.rows, shape.slices};
    for (const Area area : {first, second}) {
      fill(host);
      run_copies({{area, host, whole}});
    }
    fill(host);
    run_copies({{first, host, shape}, {second, first, back}, {host, second, shape}});
    require(matches_model(host), fault);
    for (const Area area : {first, second}) {
      run_copies({{host, area, whole}});
      require(matches_model(host), fault);
    }
  }

  void fill(Area host) {
    models_[host] = pattern(++fills_);
    std::ranges::copy(models_[host], reinterpret_cast<unsigned char*>(addresses_[host]));
  }

  bool matches_model(Area host) const {
    return std::ranges::equal(models_[host],
                              std::span(reinterpret_cast<unsigned char*>(addresses_[host]), area_bytes));
  }

  struct Copy {
    Area to, from;
    Box shape;
  };

  void run_copies(std::initializer_list<Copy> copies) {
    const auto placed = [](Box box, std::uintptr_t to, std::uintptr_t from) {
      return box.to.address += to, box.from.address += from, box;
    };
    std::vector<Box> boxes;
    for (const Copy& copy : copies) {
      boxes.push_back(placed(copy.shape, addresses_[copy.to], addresses_[copy.from]));
      copy_on_cpu(
          placed(copy.shape, address_of(models_[copy.to].data()), address_of(models_[copy.from].data())));
    }
    queue_->copy(boxes);
    // A wait has no deadline, so polling goes first.
    if (++batches_ % 2 == 0) return queue_->wait();
    may_be_in_use_ = true;
    poll_to_the_end(queue_);
    may_be_in_use_ = false;
  }

  Backend& backend_;
  const Allocation near_;
  std::array<Allocation, 2> on_gpu_;
  void* pinned_ = MAP_FAILED;
  Bytes pageable_ = Bytes(area_bytes);
  std::array<std::uintptr_t, areas> addresses_{};
  std::array<Bytes, areas> models_{pageable_, pageable_, pageable_, pageable_};
  int fills_ = 0, batches_ = 0;
  bool may_be_in_use_ = false;
  OwnedQueue queue_;
};

struct Verdict {
  std::mutex mutex;
  std::atomic<bool> is_known{false};
  std::array<char, 200> fault{};
  Allocation sample_memory;
  std::uint64_t seed = 0;
  std::optional<SharedAllocation> shared;
};

constinit std::array<Verdict, record::gpu_vendors.size()> verdicts{};

Verdict& verdict_on(const Backend& backend) { return verdicts[static_cast<int>(backend.vendor())]; }

// False if a call failed, which may pass. Wrong bytes are final.
bool test_once(const Allocation& near, Verdict& verdict) {
  verdict.fault[0] = 0;
  try {
    verdict.sample_memory = SelfTest(near).run(verdict.seed);
  } catch (const Fault& fault) {
    std::snprintf(verdict.fault.data(), verdict.fault.size(), "%s", fault.text);
  } catch (const Error& error) {
    // It says nothing of our copies, and MPI could do no better.
    if (error.is_kernel_fault) throw;
    std::snprintf(verdict.fault.data(), verdict.fault.size(), "%s returned %d (%s)", error.call, error.code,
                  error.name);
    return false;
  }
  return true;
}

}  // namespace

const char* self_test_fault(const Allocation& near) {
  if (!near.backend->capabilities().needs_self_test) return nullptr;
  Verdict& verdict = verdict_on(*near.backend);
  if (!verdict.is_known.load(std::memory_order_acquire)) {
    const std::lock_guard lock(verdict.mutex);
    if (!verdict.is_known) {
      verdict.seed =
          (std::chrono::steady_clock::now().time_since_epoch().count() ^ std::uint64_t{1} * getpid() << 32) |
          1;
      if (!test_once(near, verdict)) test_once(near, verdict);
      verdict.is_known = true;
    }
  }
  return verdict.fault[0] != 0 ? verdict.fault.data() : nullptr;
}

bool any_self_test_has_failed() {
  return std::ranges::any_of(verdicts,
                             [](const Verdict& each) { return each.is_known && each.fault[0] != 0; });
}

SharedSample shared_sample(Backend& backend) {
  Verdict& verdict = verdict_on(backend);
  const std::lock_guard lock(verdict.mutex);
  if (!verdict.shared && verdict.sample_memory.on_gpu())
    verdict.shared = backend.share(verdict.sample_memory);
  return verdict.shared ? SharedSample{*verdict.shared, verdict.seed} : SharedSample{};
}

bool can_open_memory_like(const SharedSample& sample, const Allocation& near, const Context& context) {
  Backend& backend = *near.backend;
  if (!backend.capabilities().needs_self_test) return true;
  const std::uintptr_t address = sample.seed != 0 ? backend.open_shared(sample.allocation, context) : 0;
  if (address == 0) return false;
  Bytes seen(area_bytes);
  try {
    const OwnedQueue queue = backend.queue_for(near);
    const Box download{{address_of(seen.data())}, {address}, area_bytes};
    queue->copy_and_wait({&download, 1});
  } catch (const Error&) {
    seen.clear();
  }
  defer([address, context] { context.backend->close_shared(address, context); });
  return seen == pattern(sample.seed);
}

}  // namespace mpimedic::device
