// Rule 7: threads, devices, contexts and streams. The guard is a guest of the program's GPU state.
#include <link.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <thread>

#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

void run_without_blocking(const Exchange& exchange) {
  MPI_Request receive = exchange.start_receive();
  wait_for(exchange.start_send());
  wait_for(receive);
}

int last_device() { return driver::device_count() - 1; }

TEST(Context, IsLeftAsFound) {
  NEEDS_GPU();
  for (const Memory memory : {Memory::device, Memory::pool, Memory::managed}) {
    const Exchange exchange(few, 0, memory, last_device());
    run_without_blocking(exchange);
    EXPECT_EQ(driver::runtime().current_device(), 0);
    EXPECT_TRUE(exchange.arrived());
  }
}

TEST(Context, StackKeepsItsDepth) {
  NEEDS_GPU();
  NEEDS(current_device);
  const Exchange exchange(few);
  {
    const driver::OnDevice pushed(last_device());
    exchange.run();
    EXPECT_EQ(driver::runtime().current_device(), last_device());
  }
  EXPECT_EQ(driver::runtime().current_device(), 0);
  EXPECT_TRUE(exchange.arrived());
}

TEST(Context, OneCallMayUseTwoDevices) {
  for (const Memory memory : {Memory::device, Memory::pool}) {
    Buffer out(memory, few, 0);
    const Buffer in(memory, few, last_device());
    out.write(outgoing(few));
    MPI_Sendrecv(out.data(), few, MPI_BYTE, next_rank(), 0, in.data(), few, MPI_BYTE, previous_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT_TRUE(holds(in, incoming(few)));
  }
}

// Once a call has been seen with host buffers, such calls go straight to MPI.
TEST(Context, OneGpuBufferIsNoticedAfterManyOnTheHost) {
  const std::array kinds{Memory::host, Memory::host, Memory::device, Memory::managed, Memory::host};
  for (const Memory from : kinds) {
    for (const Memory to : kinds) {
      Buffer out(from, few);
      const Buffer exchanged(to, few);
      const Buffer reduced(to, few);
      out.write(outgoing(few));
      MPI_Sendrecv(out.data(), few, MPI_BYTE, next_rank(), 0, exchanged.data(), few, MPI_BYTE,
                   previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Allreduce(out.data(), reduced.data(), few, MPI_BYTE, MPI_BOR, MPI_COMM_SELF);
      EXPECT_TRUE(holds(exchanged, incoming(few)));
      EXPECT_TRUE(holds(reduced, outgoing(few)));
    }
  }
}

TEST(Context, MayBeResetBetweenMessages) {
  NEEDS_GPU();
  for (int serial = 0; serial < 3; ++serial) {
    for (const Memory memory : {Memory::device, Memory::pool}) {
      const Exchange exchange(many, serial, memory);
      run_without_blocking(exchange);
      EXPECT_TRUE(exchange.arrived());
    }
    driver::reset(0);
  }
}

TEST(Streams, TheGuardCopiesOnItsOwn) {
  NEEDS_SIMULATOR();
  const Exchange exchange(many);
  const driver::Counters before = driver::counters();
  exchange.run();
  const driver::Counters after = driver::counters();
  EXPECT_GT(after.copies, before.copies);
  EXPECT_EQ(after.default_stream_copies, before.default_stream_copies);
  EXPECT_EQ(after.contexts_created, before.contexts_created);
}

TEST(Streams, AreNotMadeAnewForEveryMessage) {
  NEEDS_SIMULATOR();
  const Exchange exchange(few);
  run_without_blocking(exchange);
  const std::uint64_t streams = driver::counters().live_streams;
  for (int i = 0; i < 20; ++i) run_without_blocking(exchange);
  EXPECT_EQ(driver::counters().live_streams, streams);
}

// Programs that stage by hand with cudaMemcpy, and most GPU-aware MPIs, keep this order.
TEST(Streams, WorkPendingOnTheLegacyDefaultStreamComesFirst) {
  NEEDS_GPU();
  NEEDS(default_stream);
  Exchange exchange(few);
  void* const default_stream = nullptr;
  const Buffer out(Memory::device, few);
  driver::runtime().start_copy(out.data(), exchange.out.data(), few, default_stream);
  wait_for(start_send(out.data(), few, MPI_BYTE));
  driver::runtime().start_copy(exchange.in.data(), exchange.out.data(), few, default_stream);
  wait_for(exchange.start_receive());
  driver::runtime().wait_for_device();
  EXPECT_TRUE(exchange.arrived());
}

// The suites below have launches of their own.

class Threads : public testing::Test {
 protected:
  void SetUp() override {
    int provided = 0;
    MPI_Query_thread(&provided);
    ASSERT_EQ(provided, MPI_THREAD_MULTIPLE);
    if (driver::wanted()) driver::start();
  }
};

TEST_F(Threads, OneWithoutAContextStillHasNoneAfterwards) {
  for (const Memory memory : {Memory::device, Memory::pool, Memory::managed}) {
    const Exchange exchange(few, 0, memory, last_device());
    std::jthread([&] {
      run_without_blocking(exchange);
      const int of_a_new_thread = driver::has(driver::Capability::contexts) ? -1 : 0;
      EXPECT_TRUE(!driver::wanted() || driver::runtime().current_device() == of_a_new_thread);
    }).join();
    EXPECT_TRUE(exchange.arrived()) << name_of(memory);
  }
}

TEST_F(Threads, OneStartsARequestAndAnotherCompletesIt) {
  const Exchange exchange(many);
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Request send = MPI_REQUEST_NULL;
  std::jthread([&] {
    receive = exchange.start_receive();
    send = exchange.start_send();
  }).join();
  std::jthread([&] { wait_for(receive); }).join();
  wait_for(send);
  EXPECT_TRUE(exchange.arrived());
}

TEST_F(Threads, ABlockedReceiveHoldsNoOtherThreadUp) {
  const Exchange late(few, 1);
  const Exchange early(few, 2);
  std::jthread blocked([&] {
    MPI_Recv(late.in.data(), few, MPI_BYTE, previous_rank(), late.serial, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  });
  for (int i = 0; i < 5; ++i) early.run();
  wait_for(late.start_send());
  blocked.join();
  EXPECT_TRUE(early.arrived());
  EXPECT_TRUE(late.arrived());
}

// Rule 6. As the host call begins there is nothing to deliver, so it goes straight to MPI.
TEST_F(Threads, AHostCallDeliversAReceiveThatWasFreedWhileItWaited) {
  enum Tag { data, go, done };
  char signal = 0;
  const std::array<std::function<void()>, 3> waits{
      [&] { MPI_Recv(&signal, 1, MPI_BYTE, 1, done, MPI_COMM_WORLD, MPI_STATUS_IGNORE); },
      [&] {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Irecv(&signal, 1, MPI_BYTE, 1, done, MPI_COMM_WORLD, &request);
        wait_for(request);
      },
      [&] {
        MPI_Sendrecv(&signal, 0, MPI_BYTE, MPI_PROC_NULL, 0, &signal, 1, MPI_BYTE, 1, done, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
      }};
  // A function's first call is always served in full.
  for (std::size_t round = 0; round < 2 * waits.size(); ++round) {
    const Bytes sent(few, static_cast<Bytes::value_type>(round + 1));
    if (rank() == 1) {
      MPI_Recv(nullptr, 0, MPI_BYTE, 0, go, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Ssend(sent.data(), few, MPI_BYTE, 0, data, MPI_COMM_WORLD);
      MPI_Send(&signal, 1, MPI_BYTE, 0, done, MPI_COMM_WORLD);
    } else if (rank() == 0) {
      const Buffer in(Memory::device, few);
      std::jthread waiting(waits.at(round % waits.size()));
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Irecv(in.data(), few, MPI_BYTE, 1, data, MPI_COMM_WORLD, &request);
      MPI_Request_free(&request);
      MPI_Isend(nullptr, 0, MPI_BYTE, 1, go, MPI_COMM_WORLD, &request);
      waiting.join();
      EXPECT_TRUE(holds(in, sent)) << "round " << round;
      wait_for(request);
    }
  }
}

TEST_F(Threads, ManyAtOnceOnSeveralDevices) {
  constexpr int threads = 3;
  constexpr int rounds = 15;
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    running.emplace_back([thread] {
      for (int round = 0; round < rounds; ++round) {
        const Exchange exchange(round % 4 == 0 ? 4 * many : few, thread * rounds + round,
                                round % 3 == 0 ? Memory::pool : Memory::device,
                                thread % driver::device_count());
        round % 2 == 0 ? run_without_blocking(exchange) : static_cast<void>(exchange.run());
        EXPECT_TRUE(exchange.arrived());
      }
    });
  }
}

int loaded_drivers() {
  int count = 0;
  const auto count_driver = [](dl_phdr_info* object, std::size_t, void* so_far) {
    for (const char* name : {"libcuda.so", "libamdhip64.so", "libhsa-runtime64.so", "libze_loader.so"})
      *static_cast<int*>(so_far) +=
          std::string_view(object->dlpi_name).find(name) != std::string_view::npos ? 1 : 0;
    return 0;
  };
  dl_iterate_phdr(count_driver, &count);
  return count;
}

// The shared file, or the thread that comes with its socket.
bool has_means_for_direct_messages() {
  std::error_code gone;
  for (const auto& file : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(file, gone).string().starts_with("/memfd:mpimedic")) return true;
  }
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    if (name.starts_with("mpimedic-")) return true;
  }
  return false;
}

// One test, since each stage needs a process that has not been through the next.
TEST(FreshProcess, TheGuardNeitherLoadsNorInitialisesTheDriver) {
  const auto exchange_on = [](Memory memory) {
    const Exchange exchange(4 * many, 0, memory);
    exchange.run();
    EXPECT_TRUE(exchange.arrived());
  };
  const int loaded_by_mpi = loaded_drivers();
  exchange_on(Memory::host);
  EXPECT_EQ(loaded_drivers(), loaded_by_mpi);
  NEEDS_SIMULATOR();

  exchange_on(Memory::host);
  EXPECT_FALSE(driver::runtime().is_initialised());

  driver::runtime().initialise();
  exchange_on(Memory::host);
  EXPECT_EQ(driver::counters().contexts_created, 0);
  EXPECT_FALSE(has_means_for_direct_messages());

  exchange_on(Memory::device);
}

}  // namespace
}  // namespace mpimedic::test
