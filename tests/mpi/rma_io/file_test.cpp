// MPI-IO to and from GPU memory.
#include "mpi/rma_io/file.hpp"

#include "mpi/support/completion.hpp"
#include "mpi/support/harness.hpp"

namespace mpimedic::test {
namespace {

Bytes part_of(const Bytes& bytes, MPI_Offset offset, MPI_Offset size) {
  return {bytes.begin() + offset, bytes.begin() + offset + size};
}

// Each call has a stretch of the file of its own, in which the ranks' blocks follow one another.
MPI_Offset offset_of_block(std::size_t call, int size) {
  return static_cast<MPI_Offset>(call * ranks() + rank()) * size;
}

std::vector<FileCall> file_calls_without(const std::function<bool(const FileCall&)>& unwanted) {
  std::vector<FileCall> calls = every_file_call();
  std::erase_if(calls, unwanted);
  return calls;
}

TEST(File, EveryWriteStoresTheRightBytes) {
  const std::vector<FileCall> calls = every_file_call();
  const Bytes expected = data_bytes(calls.size() * ranks() * many, 0);
  const ScratchFile scratch;
  {
    const OpenFile file(scratch);
    for (std::size_t i = 0; i < calls.size(); ++i) {
      Buffer buffer(Memory::device, many);
      const MPI_Offset offset = offset_of_block(i, many);
      buffer.write(part_of(expected, offset, many));
      buffer.make_read_only();
      access_file(file, {Direction::write, calls[i], offset, buffer.data(), many, MPI_BYTE});
      EXPECT_EQ(buffer.needless_write(), "") << calls[i].name();
    }
  }
  EXPECT_EQ(difference(scratch.contents(), expected), "");
}

TEST(File, EveryReadDeliversTheRightBytes) {
  const std::vector<FileCall> calls = every_file_call();
  const Bytes contents = data_bytes(calls.size() * ranks() * many, 0);
  const ScratchFile scratch(contents);
  const OpenFile file(scratch);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const Buffer buffer(Memory::device, many);
    const MPI_Offset offset = offset_of_block(i, many);
    access_file(file, {Direction::read, calls[i], offset, buffer.data(), many, MPI_BYTE});
    EXPECT_TRUE(holds(buffer, part_of(contents, offset, many))) << calls[i].name();
  }
}

// At the end of a file, these calls hang or fail, on host memory too. OMPIO's collectives fill the tail with
// garbage.
bool cannot_read_short(const FileCall& call) {
  if (uses_ompio()) return call.manner != FileCall::blocking;
  return call.has_request() && (library() == Library::open_mpi_5 || library() == Library::intel_mpi);
}

// Some nonblocking reads of ROMIO report the full count here, although they wrote less.
// The file ends in the middle of rank 0's block, and of an int, and before the blocks of the others.
TEST(File, AShortReadLeavesTheTailAlone) {
  const Bytes contents = data_bytes(few, 0);
  const ScratchFile scratch(contents);
  const OpenFile file(scratch);
  for (const FileCall& call : file_calls_without(cannot_read_short)) {
    const Buffer buffer(Memory::device, few * sizeof(int));
    access_file(file,
                {Direction::read, call, offset_of_block(0, few * sizeof(int)), buffer.data(), few, MPI_INT});
    EXPECT_TRUE(holds(buffer, rank() == 0 ? contents : Bytes())) << call.name();
  }
}

struct View {
  MPI_Offset displacement = 0;
  MPI_Datatype type = MPI_INT;
  const char* representation = "native";
};

// Writes with each call, and reads that back into another layout. Both types hold three ints.
void expect_round_trips_as_on_host(const std::vector<FileCall>& calls, const View& view, int count,
                                   MPI_Datatype written_type, MPI_Datatype read_type) {
  expect_same_as_on_host([&](Trial& trial) {
    // Filled, since ROMIO leaves garbage in a view's holes beyond the end of the file.
    const ScratchFile scratch(Bytes(calls.size() * ranks() * ranks() * count * extent_of(ints_with_holes())));
    const auto access_all = [&](Direction direction, MPI_Datatype type) {
      const OpenFile file(scratch);
      MPI_File_set_view(file, view.displacement, MPI_INT, view.type, view.representation, MPI_INFO_NULL);
      for (std::size_t i = 0; i < calls.size(); ++i) {
        void* data = direction == Direction::write ? trial.input(count, type) : trial.output(count, type);
        const int bytes =
            access_file(file, {direction, calls[i], offset_of_block(i, 3 * count), data, count, type});
        trial.note(calls[i].name(), bytes);
        trial.look_at(data);
      }
    };
    access_all(Direction::write, written_type);
    trial.note("file " + std::to_string(hash_of(scratch.contents())));
    access_all(Direction::read, read_type);
  });
}

TEST(File, DerivedMemoryTypesKeepTheirHoles) {
  expect_round_trips_as_on_host(every_file_call(), {}, few, ints_with_holes(), strided(3, 1, 2, MPI_INT));
}

TEST(File, CountZeroTouchesNothing) {
  expect_round_trips_as_on_host(file_calls_without([](const FileCall& call) { return call.large; }), {}, 0,
                                MPI_INT, MPI_INT);
}

// The shared pointer needs the same view on all ranks.
TEST(File, ViewsThatInterleaveTheRanks) {
  constexpr MPI_Aint pair = 2 * sizeof(int);
  const Type own_share = resized(contiguous(2, MPI_INT), 0, ranks() * pair);
  const auto calls = file_calls_without(
      [](const FileCall& call) { return call.large || call.position == FileCall::shared_pointer; });
  expect_round_trips_as_on_host(calls, {rank() * pair, own_share}, few, contiguous(3, MPI_INT),
                                ints_with_holes());
}

TEST(File, External32) {
  const auto calls = file_calls_without([](const FileCall& call) {
    return call.large || call.position == FileCall::shared_pointer || call.manner != FileCall::blocking;
  });
  const Type dense = contiguous(3, MPI_INT);
  const Type spread = strided(3, 1, 2, MPI_INT);
  expect_round_trips_as_on_host(calls, {0, MPI_INT, "external32"}, few, spread, dense);
  expect_round_trips_as_on_host(calls, {0, MPI_INT, "external32"}, few, dense, spread);
}

// With a file's requests, MPICH may abort in the calls that test all at once, on host memory
// too, and MPICH 4.0 makes no progress in MPI_Request_get_status.
bool works_on_file_requests(Completion call) {
  if (call == Completion::testall || call == Completion::get_status_all) return is_open_mpi();
  return call != Completion::get_status || library() != Library::mpich_4;
}

TEST(File, EveryCompletionCallDeliversAllPendingReads) {
  const ScratchFile scratch(data_bytes(many, 0));
  const OpenFile file(scratch);
  expect_same_as_on_host([&](Trial& trial) {
    for (const Completion call : completion_calls()) {
      if (!works_on_file_requests(call)) continue;
      Requests requests(trial);
      for (MPI_Offset offset = 0; offset < 3; ++offset) {
        void* data = trial.output(few, MPI_INT);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_File_iread_at(file, offset, data, few, MPI_INT, &request);
        requests.add(request, data);
      }
      requests.complete(call, Statuses::ignored);
    }
  });
}

TEST(File, SplitReadsOfTwoFilesOverlap) {
  const ScratchFile first_scratch(data_bytes(few, 1));
  const ScratchFile second_scratch(data_bytes(few, 2));
  const OpenFile first(first_scratch);
  const OpenFile second(second_scratch);
  const Buffer from_first(Memory::device, few);
  const Buffer from_second(Memory::pool, few);
  MPI_File_read_at_all_begin(first, 0, from_first.data(), few, MPI_BYTE);
  MPI_File_read_at_all_begin(second, 0, from_second.data(), few, MPI_BYTE);
  MPI_File_read_at_all_end(first, from_first.data(), MPI_STATUS_IGNORE);
  EXPECT_TRUE(holds(from_first, data_bytes(few, 1)));
  MPI_File_read_at_all_end(second, from_second.data(), MPI_STATUS_IGNORE);
  EXPECT_TRUE(holds(from_second, data_bytes(few, 2)));
}

TEST(File, AShortReadWithoutAStatusLeavesTheTailAlone) {
  const ScratchFile scratch(data_bytes(few, 0));
  const OpenFile file(scratch);
  const Buffer buffer(Memory::device, many);
  MPI_File_read_at(file, 0, buffer.data(), many, MPI_BYTE, MPI_STATUS_IGNORE);
  EXPECT_TRUE(holds(buffer, data_bytes(few, 0)));
}

TEST(File, ARefusedReadIsMpisOwnErrorAndWritesNothing) {
  const ScratchFile scratch(data_bytes(few, 0));
  MPI_File file = MPI_FILE_NULL;
  ASSERT_EQ(MPI_File_open(MPI_COMM_WORLD, scratch.path().c_str(), MPI_MODE_WRONLY, MPI_INFO_NULL, &file),
            MPI_SUCCESS);
  expect_same_as_on_host([&](Trial& trial) {
    const int result = MPI_File_read(file, trial.output(few, MPI_BYTE), few, MPI_BYTE, MPI_STATUS_IGNORE);
    EXPECT_NE(result, MPI_SUCCESS);
    trial.note("error class", error_class(result));
  });
  MPI_File_close(&file);
}

}  // namespace
}  // namespace mpimedic::test
