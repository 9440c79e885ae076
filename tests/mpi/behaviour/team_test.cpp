// Collectives that the ranks do by themselves, on the device: their results, their costs, and when they do
// not.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "mpi/behaviour/cost.hpp"
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

using namespace std::chrono_literals;

constexpr int doubles = 10'007;

template <class Number>
Bytes bytes_of(const std::vector<Number>& numbers) {
  Bytes bytes(numbers.size() * sizeof(Number));
  std::memcpy(bytes.data(), numbers.data(), bytes.size());
  return bytes;
}

// Their sum depends on the order.
std::vector<double> ragged_numbers(int of_rank) {
  std::mt19937 random(of_rank);
  std::vector<double> numbers(doubles);
  for (double& number : numbers) {
    const auto exponent = static_cast<int>(random() % 60);
    number = std::ldexp(static_cast<double>(random()) - 2e9, exponent);
  }
  return numbers;
}

Bytes sum_in_rank_order() {
  std::vector<double> sum = ragged_numbers(0);
  for (int other = 1; other < ranks(); ++other)
    std::ranges::transform(sum, ragged_numbers(other), sum.begin(), std::plus());
  return bytes_of(sum);
}

bool has_kernels() { return driver::has(driver::Capability::kernels); }

// A team sums in the order of its ranks. Without a kernel the sum is staged, and has the bits that MPI gives.
struct RightSums {
  explicit RightSums(MPI_Comm comm) {
    if (has_kernels()) return;
    const std::vector<double> given = ragged_numbers(rank());
    const Communicator fresh = Communicator::duplicate(comm);
    MPI_Allreduce(given.data(), on_all.data(), doubles, MPI_DOUBLE, MPI_SUM, fresh);
    MPI_Reduce(given.data(), on_first.data(), doubles, MPI_DOUBLE, MPI_SUM, 0, fresh);
  }

  Bytes on_all = sum_in_rank_order();
  Bytes on_first = on_all;
};

// For bytes that may happen to equal blank ones.
testing::AssertionResult starts_with(const Buffer& buffer, const Bytes& bytes, std::ptrdiff_t offset = 0) {
  const Bytes image = buffer.image();
  Bytes expected = blank_bytes(image.size());
  std::ranges::copy(bytes, expected.begin() + buffer.origin() + offset);
  const std::string wrong = difference(image, expected, buffer.origin());
  return wrong.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << wrong;
}

driver::Counters cost_for_all(const std::function<void()>& work) {
  driver::Counters cost = cost_of(work);
  MPI_Allreduce(MPI_IN_PLACE, &cost, sizeof cost / sizeof cost.calls, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return cost;
}

// One rank's share of a sum of ragged numbers.
struct Sum {
  explicit Sum(Memory memory = Memory::device, int device = 0)
      : out(memory, sizeof(double) * doubles, device), in(memory, sizeof(double) * doubles, device) {
    out.write(bytes_of(ragged_numbers(rank())));
    out.make_read_only();
  }

  int to_all(MPI_Comm comm) const {
    return MPI_Allreduce(out.data(), in.data(), doubles, MPI_DOUBLE, MPI_SUM, comm);
  }
  int to_first(MPI_Comm comm) const {
    return MPI_Reduce(out.data(), in.data(), doubles, MPI_DOUBLE, MPI_SUM, 0, comm);
  }

  Buffer out, in;
};

class Team : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS_GPU();
    const Sum sum;
    sum.to_all(comm);
    // Until the kernel has been loaded.
    for (int tries = 0; driver::simulated() && has_kernels() && tries < 100 &&
                        cost_for_all([&] { sum.to_all(comm); }).bytes_to_host > 0;
         ++tries) {
    }
  }

  testing::AssertionResult is_right(const Sum& sum) const { return starts_with(sum.in, right.on_all); }
  static bool took_the_usual_route(const driver::Counters& cost_of_all) {
    return has_kernels() ? cost_of_all.bytes_to_host == 0 : cost_of_all.bytes_on_device == 0;
  }

  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  const RightSums right{comm};
};

TEST_F(Team, SumsStayOnTheDeviceIfThereIsAKernelAndAreElseStaged) {
  NEEDS_SIMULATOR();
  const Sum sum;
  const driver::Counters cost = cost_of([&] { sum.to_all(comm); });
  EXPECT_TRUE(is_right(sum));
  EXPECT_EQ(cost.bytes_to_device, has_kernels() ? 0 : sizeof(double) * doubles);
  EXPECT_EQ(cost.bytes_to_host >= sizeof(double) * doubles, !has_kernels());
  EXPECT_EQ(cost.bytes_on_device, 0);
}

TEST_F(Team, OneKernelSumsForAllRanksOfAGpu) {
  NEEDS_SIMULATOR();
  NEEDS(kernels);
  const Sum sum;
  sum.to_all(comm);
  const driver::Counters cost = cost_for_all([&] { sum.to_all(comm); });
  EXPECT_TRUE(is_right(sum));
  EXPECT_EQ(cost.kernel_launches, 1);
  EXPECT_EQ(cost.waits, 1);
  EXPECT_EQ(cost.copies + cost.context_switches + cost.ipc_opens + cost.allocations, 0);
}

TEST_F(Team, EachGpuSumsASlice) {
  NEEDS_SIMULATOR();
  NEEDS(kernels);
  const Sum sum(Memory::device, rank() % 2);
  driver::Counters cost{};
  for (int tries = 0; tries < 100 && cost.kernel_launches != 2; ++tries) {
    cost = cost_for_all([&] { sum.to_all(comm); });
    EXPECT_TRUE(is_right(sum));
  }
  EXPECT_EQ(cost_for_all([&] { sum.to_all(comm); }).kernel_launches, 2);
}

TEST_F(Team, OneRankCopiesForAllWithOneWait) {
  NEEDS_SIMULATOR();
  constexpr int block = 50'000;
  const Buffer in(Memory::device, std::size_t{block} * ranks());
  Buffer out(Memory::device, std::size_t{block} * ranks());
  out.write(outgoing(std::size_t{block} * ranks()));
  const std::vector<int> counts(ranks(), block);
  std::vector<int> starts(ranks());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  const std::array<std::function<void()>, 5> calls{
      [&] { MPI_Bcast(in.data(), block, MPI_BYTE, 1, comm); },
      [&] { MPI_Allgather(out.data(), block, MPI_BYTE, in.data(), block, MPI_BYTE, comm); },
      [&] {
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, in.data(), counts.data(), starts.data(), MPI_BYTE, comm);
      },
      [&] { MPI_Alltoall(out.data(), block, MPI_BYTE, in.data(), block, MPI_BYTE, comm); },
      [&] {
        MPI_Alltoallv(out.data(), counts.data(), starts.data(), MPI_BYTE, in.data(), counts.data(),
                      starts.data(), MPI_BYTE, comm);
      }};
  for (const auto& call : calls) {
    call();
    const driver::Counters cost = cost_for_all(call);
    EXPECT_EQ(cost.bytes_to_host + cost.bytes_to_device + cost.context_switches, 0);
    EXPECT_EQ(cost.waits, 1);
  }
}

// A real driver may hold up all copies while it loads a kernel, and loading waits for the program's.
TEST_F(Team, AKernelThatWaitsForTheCallDoesNotHoldItUp) {
  NEEDS(kernels);
  Buffer data(Memory::device, 1 << 16);
  data.write(Bytes(1 << 16, 1 << rank()));
  const driver::Stream stream;
  driver::RunningKernel kernel(stream.handle());
  MPI_Allreduce(MPI_IN_PLACE, data.data(), 1 << 14, MPI_INT32_T, MPI_BXOR, comm);
  EXPECT_TRUE(kernel.release());
  EXPECT_TRUE(starts_with(data, Bytes(1 << 16, (1 << ranks()) - 1)));
}

TEST_F(Team, EveryOperationOnEveryTypeGivesWhatMpiGives) {
  struct Group {
    std::vector<MPI_Datatype> types;
    std::vector<MPI_Op> operations;
    std::function<void(unsigned char*, int size, int value)> store;
  };
  const auto integer = [](unsigned char* at, int size, int value) {
    const std::int64_t wide = value;
    std::memcpy(at, &wide, size);
  };
  const auto real = [](unsigned char* at, int size, int value) {
    const auto narrow = static_cast<float>(value - 2);
    const double wide = narrow;
    std::memcpy(at, size == 4 ? static_cast<const void*>(&narrow) : &wide, size);
  };
  // With no zero, whose sign would depend on the order.
  const auto positive = [&](unsigned char* at, int size, int value) { real(at, size, value + 3); };
  const std::array groups{
      Group{{MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR, MPI_SHORT, MPI_UINT16_T, MPI_INT, MPI_UNSIGNED,
             MPI_LONG_LONG, MPI_UNSIGNED_LONG},
            {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR},
            integer},
      Group{{MPI_FLOAT, MPI_DOUBLE}, {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}, real},
      Group{{MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX},
            {MPI_SUM, MPI_PROD},
            [&](unsigned char* at, int size, int value) {
              positive(at, size / 2, value);
              positive(at + size / 2, size / 2, 7 * value + 9);
            }},
      Group{{MPI_BYTE}, {MPI_BAND, MPI_BOR, MPI_BXOR}, integer}};
  constexpr int bytes = 32 << 10;
  std::mt19937 random(rank());
  for (const Group& group : groups) {
    for (MPI_Datatype type : group.types) {
      const int size = size_of(type);
      Bytes given(bytes);
      for (int at = 0; at < bytes; at += size) group.store(&given[at], size, static_cast<int>(random() % 4));
      for (MPI_Op operation : group.operations) {
        Bytes expected(bytes);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Iallreduce(given.data(), expected.data(), bytes / size, type, operation, comm, &request);
        wait_for(request);
        // The first time, the kernel may not be ready.
        for (int time = 0; time < 2; ++time) {
          Buffer data(Memory::device, bytes);
          data.write(given);
          const auto reduce = [&] {
            MPI_Allreduce(MPI_IN_PLACE, data.data(), bytes / size, type, operation, comm);
          };
          if (driver::simulated() && has_kernels() && rank() > 0) {
            EXPECT_EQ(cost_of(reduce).copies, 0) << "the first rank does the work";
          } else {
            reduce();
          }
          EXPECT_TRUE(starts_with(data, expected));
        }
      }
    }
  }
}

TEST_F(Team, TheBitsAreTheSameInEveryKindOfMemory) {
  constexpr std::array kinds{Memory::device, Memory::host, Memory::pool, Memory::managed, Memory::pinned};
  for (std::size_t shift = 0; shift < kinds.size(); ++shift) {
    const Sum sum(kinds[(rank() + shift) % kinds.size()]);
    sum.to_all(comm);
    EXPECT_TRUE(is_right(sum)) << shift;
  }
}

TEST_F(Team, TheBitsAreTheSameWithoutIpcOrWithoutAKernel) {
  NEEDS_SIMULATOR();
  for (const driver::Role role : {driver::Role::open_shared, driver::Role::share, driver::Role::pin}) {
    const Communicator fresh = Communicator::duplicate(comm);
    const Sum sum;
    const driver::InjectedFailure refusal(role, 1);
    sum.to_all(fresh);
    EXPECT_TRUE(is_right(sum)) << driver::runtime().call_for(role);
  }
  // No kernel can read a double at an odd address.
  Buffer odd(Memory::device, sizeof(double) * doubles + 1);
  odd.write(bytes_of(ragged_numbers(rank())), 1);
  MPI_Allreduce(MPI_IN_PLACE, odd.at(1), doubles, MPI_DOUBLE, MPI_SUM, comm);
  EXPECT_TRUE(starts_with(odd, right.on_all, 1));
}

TEST_F(Team, ALateRankChangesNeitherTheRouteNorTheBits) {
  NEEDS_SIMULATOR();
  for (int late = 0; late < ranks(); ++late) {
    const Communicator fresh = Communicator::duplicate(comm);
    const Sum sum;
    if (rank() == late) std::this_thread::sleep_for(100ms);
    EXPECT_TRUE(took_the_usual_route(cost_for_all([&] { sum.to_all(fresh); })));
    EXPECT_TRUE(is_right(sum));
  }
}

TEST_F(Team, AllHostBuffersGetMpisOwnBits) {
  NEEDS_SIMULATOR();
  const std::vector<double> given = ragged_numbers(rank());
  std::vector<double> expected(doubles);
  for (const bool to_all : {true, false}) {
    const auto reduce = [&](std::vector<double>& result, MPI_Comm on) {
      to_all ? MPI_Allreduce(given.data(), result.data(), doubles, MPI_DOUBLE, MPI_SUM, on)
             : MPI_Reduce(given.data(), result.data(), doubles, MPI_DOUBLE, MPI_SUM, 0, on);
    };
    reduce(expected, Communicator::duplicate(comm));
    std::vector<double> actual = expected;
    EXPECT_EQ(cost_of([&] { reduce(actual, comm); }).copies, 0);
    EXPECT_EQ(actual, expected);
  }
}

TEST_F(Team, AnEmptyCallOnOneRankAloneChangesNothing) {
  NEEDS_SIMULATOR();
  SKIP_UNLESS(library() == Library::open_mpi_4 || library() == Library::mpich_4,
              "only these are known to allow it");
  const Sum sum;
  if (rank() == 0) MPI_Bcast(nullptr, 0, MPI_BYTE, 0, comm);
  EXPECT_TRUE(took_the_usual_route(cost_for_all([&] { sum.to_all(comm); })));
  EXPECT_TRUE(is_right(sum));
}

TEST_F(Team, ASmallAlltoallvWaitsForNoRankThatGivesItNothing) {
  SKIP_UNLESS(library() != Library::open_mpi_4, "it exchanges empty messages too");
  const Buffer out(Memory::device, few);
  const Buffer in(Memory::device, few);
  const std::vector<int> none(ranks());
  // Each wait in vain would cost the patience that the broadcast needs.
  for (int round = 0; round < 3; ++round) {
    if (rank() == 1) MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Alltoallv(out.data(), none.data(), none.data(), MPI_BYTE, in.data(), none.data(), none.data(),
                  MPI_BYTE, comm);
    if (rank() == 0) MPI_Send(nullptr, 0, MPI_BYTE, 1, 0, comm);
  }
  NEEDS_SIMULATOR();
  const Sum sum;
  if (rank() == 1) std::this_thread::sleep_for(50ms);
  EXPECT_EQ(cost_of([&] { MPI_Bcast(sum.in.data(), doubles, MPI_DOUBLE, 0, comm); }).bytes_to_host, 0);
}

TEST_F(Team, AWaitingRankKeepsItsMessagesGoing) {
  const Sum sum;
  const Bytes sent = outgoing(4 << 20);
  Bytes received(sent.size());
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank() == 0) request = start_send(sent.data(), 4 << 20, MPI_BYTE);
  if (rank() == 1) request = start_receive(received.data(), 4 << 20, MPI_BYTE);
  if (rank() == 0) wait_for(std::exchange(request, MPI_REQUEST_NULL));
  sum.to_all(comm);
  wait_for(request);
  EXPECT_TRUE(is_right(sum));
}

TEST_F(Team, AFailingDriverGivesAnErrorOrTheRightSum) {
  NEEDS_SIMULATOR();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (const Memory memory : {Memory::device, Memory::pool}) {
    bool happened = true;
    for (int nth = 1; happened; ++nth) {
      const Sum sum(memory);
      std::optional<driver::InjectedFailure> failure;
      if (rank() == nth % 2) failure.emplace(driver::Role::any, (nth + 1) / 2, driver::Fault::passing);
      EXPECT_EQ(sum.to_all(comm), MPI_SUCCESS) << nth;
      happened = on_any_rank(failure && failure->happened()) || nth % 2 == 1;
      failure.reset();
      EXPECT_TRUE(is_right(sum)) << nth;
    }
  }
  // A staged sum fails only on the rank whose driver does.
  if (!has_kernels()) return;
  const Sum sum;
  const Communicator fresh = Communicator::duplicate(comm);
  std::optional<driver::InjectedFailure> failure;
  if (rank() == 0) failure.emplace(driver::Role::wait, 1);
  EXPECT_EQ(error_class(sum.to_all(fresh)), MPI_ERR_OTHER) << "also on the ranks that it worked for";
}

TEST_F(Team, AFailingDriverGivesAnErrorOrTheRightCopies) {
  NEEDS_SIMULATOR();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  constexpr int block = 40'000;
  const auto gather = [](const Buffer& out, const Buffer& in, MPI_Comm on) {
    return MPI_Allgather(out.data(), block, MPI_BYTE, in.data(), block, MPI_BYTE, on);
  };
  Bytes expected;
  for (int other = 0; other < ranks(); ++other)
    std::ranges::copy(data_bytes(block, other), std::back_inserter(expected));
  Buffer out(Memory::device, block);
  out.write(data_bytes(block, rank()));
  for (const int failing : {0, 1}) {
    bool happened = true;
    for (int nth = 1; happened; ++nth) {
      const Communicator fresh = Communicator::duplicate(comm);
      const Buffer in(Memory::device, expected.size());
      {
        const driver::InjectedFailure failure(driver::Role::any, rank() == failing ? nth : UINT64_MAX,
                                              driver::Fault::passing);
        EXPECT_EQ(gather(out, in, fresh), MPI_SUCCESS) << nth;
        happened = on_any_rank(failure.happened());
      }
      EXPECT_TRUE(holds(in, expected)) << nth;
    }
  }
  const Buffer in(Memory::device, expected.size());
  const driver::InjectedFailure failure(driver::Role::copy, rank() == 0 ? 1 : UINT64_MAX);
  EXPECT_EQ(error_class(gather(out, in, comm)), MPI_ERR_OTHER) << "also on the ranks that it worked for";
}

// These use up the ranks' patience, so they have a job of their own.
class TeamWithAbsentRank : public Team {
 protected:
  static void tell(int other) { MPI_Send(nullptr, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD); }
  static void hear(int other) { MPI_Recv(nullptr, 0, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
};

TEST_F(TeamWithAbsentRank, AReductionThatGoesThroughMpiKeepsItsBits) {
  for (const bool is_first_call : {false, true}) {
    const Communicator fresh = Communicator::duplicate(comm);
    for (int late = 0; late < ranks(); ++late) {
      const Sum sum;
      // The first time, this outlasts the others' patience. Soon there is none left.
      if (rank() == late) std::this_thread::sleep_for(is_first_call || late > 1 ? 50ms : 1200ms);
      sum.to_first(is_first_call ? fresh : comm);
      EXPECT_TRUE(rank() == 0 ? starts_with(sum.in, right.on_first) : is_untouched(sum.in)) << late;
    }
  }
}

TEST_F(TeamWithAbsentRank, AllRanksGetTheSameBitsAlsoIfSomeFreeTheCommunicatorAtOnce) {
  for (int round = 0; round < 60; ++round) {
    const Sum sum;
    {
      const Communicator fresh = Communicator::duplicate(comm);
      if (rank() == round % ranks()) std::this_thread::sleep_for(5ms);
      sum.to_all(fresh);
    }
    EXPECT_TRUE(is_right(sum)) << round;
  }
}

TEST_F(TeamWithAbsentRank, RanksThatCountTheirCallsDifferentlyGoOnThroughMpi) {
  SKIP_UNLESS(library() == Library::mpich_4, "it lets a rank that exchanges nothing skip the call");
  const std::vector<int> none(ranks());
  if (int skipped = 0; rank() == 0)
    MPI_Alltoallv(nullptr, none.data(), none.data(), MPI_INT, &skipped, none.data(), none.data(), MPI_INT,
                  comm);
  for (int round = 0; round < 20; ++round) {
    Buffer data(Memory::device, std::size_t{1} << 16);
    data.write(Bytes(1 << 16, 1 << rank()));
    MPI_Allreduce(MPI_IN_PLACE, data.data(), 1 << 16, MPI_BYTE, MPI_BOR, comm);
    EXPECT_TRUE(starts_with(data, Bytes(1 << 16, (1 << ranks()) - 1)));
  }
}

// MPI does not promise that, but programs that rely on it run.
TEST_F(TeamWithAbsentRank, RanksThatExchangeNothingWithItDoNotWaitForIt) {
  SKIP_UNLESS(library() != Library::open_mpi_4, "it exchanges empty messages too");
  constexpr int block = 100'000;
  const int last = ranks() - 1;
  std::vector<int> counts(ranks());
  const std::vector<int> starts(ranks());
  if (rank() < 2) counts[1 - rank()] = block;
  for (int round = 0; round < 20; ++round) {
    Buffer out(Memory::device, block);
    const Buffer in(Memory::device, block);
    out.write(data_bytes(block, round + rank()));
    if (rank() == last) hear(0);
    MPI_Alltoallv(out.data(), counts.data(), starts.data(), MPI_BYTE, in.data(), counts.data(), starts.data(),
                  MPI_BYTE, comm);
    if (rank() == 0) tell(last);
    EXPECT_TRUE(rank() < 2 ? holds(in, data_bytes(block, round + 1 - rank())) : is_untouched(in));
  }
}

}  // namespace
}  // namespace mpimedic::test
