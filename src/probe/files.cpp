// MPI-IO: all ranks of a group write or read one file.
#include <fcntl.h>
#include <unistd.h>

#include "probe/exchange.hpp"

namespace mpimedic::probe {
namespace {

using record::Operation;

// Doubles that lie together in a file which the ranks share block by block.
constexpr std::size_t strided_block = 512;

template <class Access>
void with_file(const Round& round, Access access) {
  const abi::FileModes& mode = abi::constants().file_mode;
  void* file = nullptr;
  mpi::File_open(round.group.comm, round.file.c_str(), mode.create | mode.read_write,
                 abi::predefined().info_null, &file);
  access(file);
  // Only the cells that measure the file system wait for it.
  if (round.count * sizeof(double) > record::large_bytes) mpi::File_sync(file);
  mpi::File_close(&file);
}

void write_own_part(Operation operation, const Round& round, const void* data) {
  const Handle type = abi::predefined().double_type;
  abi::StatusSlot status;
  with_file(round, [&](void* file) {
    if (operation == Operation::file_shared)
      return mpi::File_write_ordered(file, data, round.count, type, &status);
    if (operation != Operation::file_strided) {
      return mpi::File_write_at_all(file, round.group.rank * round.count * sizeof(double), data, round.count,
                                    type, &status);
    }
    // Independent writes with gaps are what makes an MPI lock the file.
    const VectorType view(round.count / strided_block, strided_block, strided_block * round.group.size);
    mpi::File_set_view(file, round.group.rank * strided_block * sizeof(double), type, view.get(), "native",
                       abi::predefined().info_null);
    mpi::File_write_at(file, 0, data, round.count, type, &status);
  });
}

// Read past MPI, since one that loses a write may also make up for it.
Values stored_part(Operation operation, const Round& round) {
  mpi::Barrier(round.group.comm);
  const std::size_t block = operation == Operation::file_strided ? strided_block : round.count;
  Values values(round.count, untouched);
  const int file = open(round.file.c_str(), O_RDONLY | O_CLOEXEC);
  for (std::size_t at = 0; at < round.count; at += block) {
    const auto offset =
        static_cast<off_t>((at * round.group.size + block * round.group.rank) * sizeof(double));
    if (pread(file, &values[at], block * sizeof(double), offset) < 0) break;
  }
  close(file);
  return values;
}

}  // namespace

Exchange file_exchange(Operation operation, const Round& round) {
  const Values own = round.values_of(round.group.rank, round.count);
  if (operation != Operation::file_read) {
    return {own,
            own,
            [=](void* send, void* /*receive*/) { write_own_part(operation, round, send); },
            {},
            [=] { return stored_part(operation, round); }};
  }
  write_own_part(Operation::file_write, round, own.data());
  mpi::Barrier(round.group.comm);
  const auto read_next_part = [=](void* /*send*/, void* receive) {
    abi::StatusSlot status;
    with_file(round, [&](void* file) {
      mpi::File_read_at_all(file, round.group.next() * round.count * sizeof(double), receive, round.count,
                            abi::predefined().double_type, &status);
    });
  };
  return {own, round.values_of(round.group.next(), round.count), read_next_part};
}

}  // namespace mpimedic::probe
