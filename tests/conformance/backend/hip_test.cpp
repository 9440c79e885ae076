// What the ROCm back end assumes of HIP, and that it leaves HIP as it was.
#include <thread>

#include "area.hpp"
#include "conformance/second_process.hpp"
#include "device/rocm/hip.hpp"

namespace conformance {
namespace {

namespace hip = device::rocm::hip;

int provoke_hip_error() {
  const int error = hip::set_device.try_call(1000);
  EXPECT_NE(error, hip::success);
  return error;
}

TEST(Hip, ItsUseShowsInHsaByItsFirstMemset) {
  in_fresh_process([] {
    driver::call("hsa_init");
    ASSERT_TRUE(device::driver_loaded());
    EXPECT_EQ(device::rocm::has_executable(), false);
    EXPECT_FALSE(hip::is_in_use());
    const Area area(Place::device, 1000);
    driver::runtime().start_memset(area.data(), 1, area.size());
    EXPECT_EQ(device::rocm::has_executable(), true);
    EXPECT_EQ(device::rocm::has_executable("no_such_kernel.kd", device::rocm::all_gpus()[0].agent), false);
    EXPECT_TRUE(hip::is_in_use());
  });
}

TEST(Hip, TheLastErrorBelongsToTheThreadAndAPeekKeepsIt) {
  backend();
  const int error = provoke_hip_error();
  std::thread([] { EXPECT_EQ(hip::peek_at_last_error.try_call(), hip::success); }).join();
  EXPECT_EQ(hip::peek_at_last_error.try_call(), error);
  EXPECT_EQ(hip::take_last_error.try_call(), error);
  EXPECT_EQ(hip::peek_at_last_error.try_call(), hip::success);
}

TEST(Hip, TheBackEndNeitherClearsNorPlantsAnError) {
  const Area area(Place::device, 1000);
  const Area host(Place::pageable, 1000);
  const device::Allocation allocation = area.allocation();
  for (const bool has_error : {false, true}) {
    driver::runtime().start_memset(area.data(), has_error ? 1 : 2, area.size());
    const int error = has_error ? provoke_hip_error() : hip::success;
    EXPECT_TRUE(backend().queue_for(allocation)->follow_earlier_writes(allocation));
    copy_box(allocation, {{host.address()}, {area.address()}, area.size()});
    EXPECT_FALSE(backend().locate(1).on_gpu());
    EXPECT_STREQ(backend().wait_for_device(&allocation), nullptr);
    EXPECT_EQ(hip::take_last_error.try_call(), error);
    EXPECT_EQ(host.read(), Bytes(area.size(), has_error ? 1 : 2));
  }
}

TEST(Hip, AMemsetIsWaitedForAlsoAfterMemoryThatIsNotItsOwn) {
  const Area area(Place::device, pattern(8 << 20));
  const Area host(Place::pinned_by_backend, 1000);
  const device::Allocation of_hsa = backend().allocate_spare(4096, area.allocation()).value();
  {
    const device::OwnedQueue queue = backend().queue_for(of_hsa);
    driver::runtime().start_memset(area.data(), 7, area.size());
    EXPECT_TRUE(queue->follow_earlier_writes(of_hsa));
    EXPECT_TRUE(queue->follow_earlier_writes(area.allocation()));
    const device::Box last_bytes{{host.address()}, {area.address() + area.size() - 1000}, 1000};
    queue->copy_and_wait({&last_bytes, 1});
  }
  EXPECT_EQ(host.read(), Bytes(1000, 7));
  backend().free_spare(of_hsa);
}

TEST(Hip, AnEventOnTheThreadsOwnStreamFollowsTheNullStream) {
  const Area area(Place::device, pattern(8 << 20));
  const Area host(Place::pinned_by_backend, 1000);
  void* event = nullptr;
  hip::event_create(&event, device::stream_api::event_without_timing);
  driver::runtime().start_memset(area.data(), 7, area.size());
  hip::event_record(event, reinterpret_cast<void*>(device::stream_api::per_thread));
  int result = device::stream_api::not_ready;
  while (result == device::stream_api::not_ready) result = hip::event_query.try_call(event);
  EXPECT_EQ(result, hip::success);
  hip::event_destroy(event);
  hip::take_last_error.try_call();
  copy_box(area.allocation(), {{host.address()}, {area.address() + area.size() - 1000}, 1000});
  EXPECT_EQ(host.read(), Bytes(1000, 7));
}

TEST(Hip, ItNamesTheDeviceOfItsOwnMemoryOnly) {
  const int last = driver::device_count() > 1 ? 1 : 0;
  const Area area(last == 1 ? Place::second_device : Place::device, 1000);
  hip::PointerAttributes attributes;
  hip::pointer_attributes(&attributes, area.address() + 999);
  EXPECT_EQ(attributes.device, last);
  EXPECT_NE(attributes.device_pointer, nullptr);

  const Area host(Place::pageable, 1000);
  const device::Allocation of_hsa = backend().allocate_spare(4096, area.allocation()).value();
  for (const std::uintptr_t address : {host.address(), of_hsa.begin}) {
    // ROCm 5 fails, and later versions answer with nothing.
    hip::pointer_attributes.try_call(&(attributes = {}), address);
    EXPECT_EQ(attributes.device_pointer, nullptr);
  }
  hip::take_last_error.try_call();
  backend().free_spare(of_hsa);
}

TEST(Hip, ItsBusForAGpuIsThatOfHsa) {
  const Area area(Place::device, pattern(1000));
  const std::optional<hip::Mapping> mapping = hip::mapping_around(area.address() + 999);
  ASSERT_TRUE(mapping);
  EXPECT_EQ(mapping->range.begin, area.address());
  const std::string& bus = static_cast<device::rocm::Gpu*>(area.allocation().context)->bus;
  EXPECT_EQ(strncasecmp(bus.c_str(), mapping->bus.data(), bus.rfind('.')), 0) << bus;
}

}  // namespace
}  // namespace conformance
