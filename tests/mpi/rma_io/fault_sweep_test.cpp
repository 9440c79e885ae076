// Rule 8 for every family of calls: whichever driver call fails, the result is an MPI error or right data.
#include <array>
#include <deque>

#include "mpi/rma_io/file.hpp"
#include "mpi/support/harness.hpp"

namespace mpimedic::test {
namespace {

// Moves `few` elements from a GPU buffer to one on another device, and counts the errors on the way. All
// ranks send the same.
class Move {
 public:
  Move(const Type& type, std::uint64_t seed)
      : type(type),
        out(Memory::device, span_of({few, 0, type})),
        in(Memory::pool, span_of({few, 0, type}), 1) {
    fill(out, {few, 0, type}, seed);
    out.make_read_only();
  }

  // Even a lasting fault ends once the program has heard of it.
  bool succeeds(int result) {
    if (result == MPI_SUCCESS) return true;
    ++errors;
    driver::end_failures();
    return false;
  }

  // For calls that the program cannot do without. A second try must work.
  void insist(const std::function<int()>& call) {
    if (!succeeds(call())) {
      ASSERT_EQ(call(), MPI_SUCCESS);
    }
  }

  // After an error, a byte may also be as it was.
  std::string wrong_bytes() const {
    const Bytes actual = in.image();
    Bytes expected = out.image();
    for (std::size_t i = 0; errors > 0 && i < actual.size(); ++i) {
      if (actual[i] == blank_byte(i)) expected[i] = actual[i];
    }
    return difference(actual, expected, in.origin()) + in.needless_write() + out.needless_write();
  }

  int extent() const { return static_cast<int>(few * extent_of(type)); }

  Type type;
  Buffer out;
  Buffer in;
  int errors = 0;
};

// What the moves share. Two ranks send to each other, and one to itgroup.
struct Group {
  explicit Group(MPI_Comm members) : comm(Communicator::duplicate(members)) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  }

  Communicator comm;
  int peer = ranks(comm) - 1 - rank(comm);
  ScratchFile scratch{{}, comm};
  OpenFile file{scratch, comm};
};

void by_message(Move& move, const Group& group) {
  move.succeeds(MPI_Sendrecv(move.out.data(), few, move.type, group.peer, 0, move.in.data(), few, move.type,
                             group.peer, 0, group.comm, MPI_STATUS_IGNORE));
}

void by_persistent_requests(Move& move, const Group& group) {
  std::array<MPI_Request, 2> requests{};
  move.insist([&] {
    return MPI_Recv_init(move.in.data(), few, move.type, group.peer, 0, group.comm, &requests.front());
  });
  move.insist([&] {
    return MPI_Send_init(move.out.data(), few, move.type, group.peer, 0, group.comm, &requests.back());
  });
  for (MPI_Request& request : requests) move.insist([&] { return MPI_Start(&request); });
  for (MPI_Request& request : requests) {
    move.insist([&] { return MPI_Wait(&request, MPI_STATUS_IGNORE); });
    move.insist([&] { return MPI_Request_free(&request); });
  }
}

void by_collective(Move& move, const Group& group) {
  MPI_Request request = MPI_REQUEST_NULL;
  move.succeeds(
      MPI_Iallreduce(move.out.data(), move.in.data(), few, move.type, MPI_MAX, group.comm, &request));
  move.insist([&] { return MPI_Wait(&request, MPI_STATUS_IGNORE); });
}

void fence(Move& move, MPI_Win window) {
  move.insist([&] { return MPI_Win_fence(0, window); });
}

// Runs `epochs` between the first fence and the end of a new window.
void in_window(Move& move, const Group& group, void* base, const std::function<void(MPI_Win)>& epochs) {
  MPI_Win window = MPI_WIN_NULL;
  const bool made = move.succeeds(MPI_Win_create(base, move.extent(), 1, MPI_INFO_NULL, group.comm, &window));
  EXPECT_EQ(window != MPI_WIN_NULL, made) << "no program frees a window that it was told it did not get";
  if (window == MPI_WIN_NULL) return;
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  fence(move, window);
  epochs(window);
  move.insist([&] { return window == MPI_WIN_NULL ? MPI_SUCCESS : MPI_Win_free(&window); });
}

bool put_and_fence(Move& move, const Group& group, MPI_Win window) {
  const bool issued =
      move.succeeds(MPI_Put(move.out.data(), few, move.type, group.peer, 0, few, move.type, window));
  fence(move, window);
  return issued;
}

void through_a_host_window(Move& move, const Group& group) {
  Bytes exposed(move.extent());
  in_window(move, group, exposed.data(), [&](MPI_Win window) {
    if (!put_and_fence(move, group, window)) return;
    move.succeeds(MPI_Get(move.in.data(), few, move.type, group.peer, 0, few, move.type, window));
    fence(move, window);
  });
}

void into_a_gpu_window(Move& move, const Group& group) {
  in_window(move, group, move.in.data(), [&](MPI_Win window) { put_and_fence(move, group, window); });
}

void into_attached_memory(Move& move, const Group& group) {
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, group.comm, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Aint target = address_of(move.in.data());
  MPI_Sendrecv_replace(&target, 1, MPI_AINT, group.peer, 0, group.peer, 0, group.comm, MPI_STATUS_IGNORE);
  move.insist([&] { return MPI_Win_attach(window, move.in.data(), move.extent()); });
  fence(move, window);
  move.succeeds(MPI_Put(move.out.data(), few, move.type, group.peer, target, few, move.type, window));
  fence(move, window);
  move.insist([&] { return MPI_Win_detach(window, move.in.data()); });
  MPI_Win_free(&window);
}

void through_a_file(Move& move, const Group& group) {
  const MPI_Offset place = MPI_Offset{rank(group.comm)} * move.extent();
  if (!move.succeeds(
          MPI_File_write_at(group.file, place, move.out.data(), few, move.type, MPI_STATUS_IGNORE)))
    return;
  if (!move.succeeds(MPI_File_read_at_all_begin(group.file, place, move.in.data(), few, move.type))) return;
  move.succeeds(MPI_File_read_at_all_end(group.file, move.in.data(), MPI_STATUS_IGNORE));
}

struct Stage {
  const char* name;
  void (*run)(Move&, const Group&);
  Type type = MPI_INT;
  int errors = 0;
};

// Runs all stages while the nth driver call of the group's first rank fails. Gives whether it made that many.
bool run_with_failure(std::vector<Stage>& stages, const Group& group, driver::Fault fault,
                      std::uint64_t nth) {
  std::deque<Move> moves;
  for (const Stage& stage : stages) moves.emplace_back(stage.type, nth * stages.size() + moves.size());
  int injected = 0;
  {
    const driver::InjectedFailure failure(driver::Role::any, rank(group.comm) == 0 ? nth : UINT64_MAX, fault);
    for (std::size_t i = 0; i < stages.size(); ++i) {
      watch("the fault sweep, driver call " + std::to_string(nth) + ", " + stages[i].name);
      stages[i].run(moves[i], group);
    }
    injected = failure.happened() ? 1 : 0;
  }
  // Going back to the program's device is a driver call too.
  if (fault == driver::Fault::lasting) driver::runtime().return_to_first_device();
  EXPECT_EQ(driver::runtime().current_device(), 0) << "driver call " << nth;

  int errors = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    EXPECT_EQ(moves[i].wrong_bytes(), "") << stages[i].name << ", driver call " << nth;
    stages[i].errors += moves[i].errors;
    errors += moves[i].errors;
  }
  EXPECT_LE(errors, fault == driver::Fault::lasting ? injected : 0) << "driver call " << nth;
  MPI_Bcast(&injected, 1, MPI_INT, 0, group.comm);
  return injected != 0;
}

std::vector<Stage> sweep(MPI_Comm members, driver::Fault fault) {
  const Group group(members);
  std::vector<Stage> stages{{"point to point", by_message},
                            {"persistent", by_persistent_requests},
                            {"collective", by_collective},
                            {"derived type", by_message, ints_with_holes()},
                            {"one-sided", through_a_host_window},
                            {"window", into_a_gpu_window},
                            {"dynamic window", into_attached_memory},
                            {"file", through_a_file}};
  std::uint64_t nth = 1;
  while (run_with_failure(stages, group, fault, nth)) ++nth;
  EXPECT_GT(nth, 10 * stages.size());
  return stages;
}

TEST(FaultSweep, APassingFailureCostsNeitherRankAnErrorOrItsData) {
  NEEDS_SIMULATOR();
  ASSERT_EQ(ranks(), 2);
  sweep(MPI_COMM_WORLD, driver::Fault::passing);
}

// A rank talks to itself here, so that a call that fails leaves no peer waiting.
TEST(FaultSweep, ALastingFailureEndsInAnErrorOrInRightData) {
  NEEDS_SIMULATOR();
  if (rank() != 0) return;
  for (const Stage& stage : sweep(MPI_COMM_SELF, driver::Fault::lasting))
    EXPECT_GT(stage.errors, 0) << stage.name << " never met a failure";
}

// Had any of the failed sends left, the peer would get that message in place of the last one.
TEST(FaultSweep, ASendThatFailsSendsNothingAndCanBeRepeated) {
  NEEDS_SIMULATOR();
  const Group group(MPI_COMM_WORLD);
  Buffer out(Memory::device, few);
  int failures = 0;
  for (int result = MPI_ERR_OTHER; rank() == 0 && result != MPI_SUCCESS; ++failures) {
    out.write(data_bytes(few, failures));
    const driver::InjectedFailure failure(driver::Role::any, failures + 1);
    result = MPI_Send(out.data(), few, MPI_BYTE, 1, failures, group.comm);
  }
  if (rank() != 1) return;
  Bytes received(few);
  MPI_Status status{};
  MPI_Recv(received.data(), few, MPI_BYTE, 0, MPI_ANY_TAG, group.comm, &status);
  EXPECT_GT(status.MPI_TAG, 2);
  EXPECT_EQ(received, data_bytes(few, status.MPI_TAG));
}

}  // namespace
}  // namespace mpimedic::test
