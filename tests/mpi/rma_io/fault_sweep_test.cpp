// Rule 8 for every family of calls: whichever driver call fails, the result is an MPI error or right data.
// Each rank talks to itself, so that a call that fails leaves no peer waiting.
#include <array>
#include <deque>

#include "mpi/rma_io/file.hpp"
#include "mpi/support/harness.hpp"

namespace mpimedic::test {
namespace {

// Moves `few` elements from one device buffer to another, and counts the errors on the way.
class Move {
 public:
  Move(const Type& type, std::uint64_t seed)
      : type(type),
        out(Memory::device, span_of({few, 0, type})),
        in(Memory::device, span_of({few, 0, type})) {
    fill(out, {few, 0, type}, seed);
    out.make_read_only();
  }

  bool succeeds(int result) {
    errors += result == MPI_SUCCESS ? 0 : 1;
    return result == MPI_SUCCESS;
  }

  // For calls that the program cannot do without. Only one driver call fails, so a second try must work.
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

// What the moves share.
struct Self {
  Self() {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  }

  Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
  ScratchFile scratch{{}, comm};
  OpenFile file{scratch, comm};
};

void by_message(Move& move, const Self& self) {
  move.succeeds(MPI_Sendrecv(move.out.data(), few, move.type, 0, 0, move.in.data(), few, move.type, 0, 0,
                             self.comm, MPI_STATUS_IGNORE));
}

void by_persistent_requests(Move& move, const Self& self) {
  std::array<MPI_Request, 2> requests{};
  move.insist(
      [&] { return MPI_Recv_init(move.in.data(), few, move.type, 0, 0, self.comm, &requests.front()); });
  move.insist(
      [&] { return MPI_Send_init(move.out.data(), few, move.type, 0, 0, self.comm, &requests.back()); });
  for (MPI_Request& request : requests) move.insist([&] { return MPI_Start(&request); });
  for (MPI_Request& request : requests) {
    move.insist([&] { return MPI_Wait(&request, MPI_STATUS_IGNORE); });
    move.insist([&] { return MPI_Request_free(&request); });
  }
}

void by_collective(Move& move, const Self& self) {
  MPI_Request request = MPI_REQUEST_NULL;
  move.succeeds(
      MPI_Iallreduce(move.out.data(), move.in.data(), few, move.type, MPI_SUM, self.comm, &request));
  move.insist([&] { return MPI_Wait(&request, MPI_STATUS_IGNORE); });
}

void fence(Move& move, MPI_Win window) {
  move.insist([&] { return MPI_Win_fence(0, window); });
}

// Runs `epochs` between the first fence and the end of a new window.
void in_window(Move& move, const Self& self, void* base, const std::function<void(MPI_Win)>& epochs) {
  MPI_Win window = MPI_WIN_NULL;
  const bool made = move.succeeds(MPI_Win_create(base, move.extent(), 1, MPI_INFO_NULL, self.comm, &window));
  EXPECT_EQ(window != MPI_WIN_NULL, made) << "no program frees a window that it was told it did not get";
  if (window == MPI_WIN_NULL) return;
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  fence(move, window);
  epochs(window);
  move.insist([&] { return window == MPI_WIN_NULL ? MPI_SUCCESS : MPI_Win_free(&window); });
}

bool put_and_fence(Move& move, MPI_Win window) {
  const bool issued = move.succeeds(MPI_Put(move.out.data(), few, move.type, 0, 0, few, move.type, window));
  fence(move, window);
  return issued;
}

void through_a_host_window(Move& move, const Self& self) {
  Bytes exposed(move.extent());
  in_window(move, self, exposed.data(), [&](MPI_Win window) {
    if (!put_and_fence(move, window)) return;
    move.succeeds(MPI_Get(move.in.data(), few, move.type, 0, 0, few, move.type, window));
    fence(move, window);
  });
}

void into_a_gpu_window(Move& move, const Self& self) {
  in_window(move, self, move.in.data(), [&](MPI_Win window) { put_and_fence(move, window); });
}

void through_a_file(Move& move, const Self& self) {
  if (!move.succeeds(MPI_File_write_at(self.file, 0, move.out.data(), few, move.type, MPI_STATUS_IGNORE)))
    return;
  if (!move.succeeds(MPI_File_read_at_all_begin(self.file, 0, move.in.data(), few, move.type))) return;
  move.succeeds(MPI_File_read_at_all_end(self.file, move.in.data(), MPI_STATUS_IGNORE));
}

struct Stage {
  const char* name;
  void (*run)(Move&, const Self&);
  Type type = MPI_INT;
  int errors = 0;
};

// Runs all stages while the nth driver call fails, and returns whether there were that many calls.
bool run_with_failure(std::vector<Stage>& stages, const Self& self, std::uint64_t nth) {
  std::deque<Move> moves;
  for (const Stage& stage : stages) moves.emplace_back(stage.type, nth * stages.size() + moves.size());
  bool injected = false;
  {
    const driver::InjectedFailure failure("*", nth);
    for (std::size_t i = 0; i < stages.size(); ++i) {
      watch("the fault sweep, driver call " + std::to_string(nth) + ", " + stages[i].name);
      stages[i].run(moves[i], self);
    }
    injected = failure.happened();
  }
  // Popping the context is a driver call too, and may have been the one that failed.
  driver::call("cuCtxSetCurrent", driver::primary_context(0));

  int errors = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    EXPECT_EQ(moves[i].wrong_bytes(), "") << stages[i].name << ", driver call " << nth;
    stages[i].errors += moves[i].errors;
    errors += moves[i].errors;
  }
  EXPECT_LE(errors, injected ? 1 : 0) << "driver call " << nth;
  return injected;
}

TEST(FaultSweep, EndsInAnErrorOrInRightData) {
  NEEDS_SIMULATOR();
  const Self self;
  std::vector<Stage> stages{{"point to point", by_message},
                            {"persistent", by_persistent_requests},
                            {"collective", by_collective},
                            {"derived type", by_message, ints_with_holes()},
                            {"one-sided", through_a_host_window},
                            {"window", into_a_gpu_window},
                            {"file", through_a_file}};
  std::uint64_t nth = 1;
  while (run_with_failure(stages, self, nth)) ++nth;
  for (const Stage& stage : stages) EXPECT_GT(stage.errors, 0) << stage.name << " never met a failure";
}

}  // namespace
}  // namespace mpimedic::test
