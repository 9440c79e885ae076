#include "mpi/rma_io/file.hpp"

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "mpi/support/world.hpp"

namespace mpimedic::test {
namespace {

// MPI's own handler would not name the test.
void abort_on_file_error(MPI_File* /*file*/, int* code, ...) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(*code, text.data(), &length);
  abort_job(text.data());
}

// The calls that take a buffer, in both directions. `prefix` is empty or `i`.
#define MOVE(prefix, suffix, ...)                                                \
  (a.direction == Direction::read                                                \
       ? CALL_EITHER(a.call.large, MPI_File_##prefix##read##suffix, __VA_ARGS__) \
       : CALL_EITHER(a.call.large, MPI_File_##prefix##write##suffix, __VA_ARGS__))
#define END(suffix)                                                                   \
  (a.direction == Direction::read ? MPI_File_read##suffix##_end(file, a.data, status) \
                                  : MPI_File_write##suffix##_end(file, a.data, status))
#define DATA a.data, a.count, a.type

void access_at_offset(MPI_File file, const FileAccess& a, MPI_Status* status, MPI_Request* request) {
  switch (a.call.manner) {
    case FileCall::blocking: MOVE(, _at, file, a.offset, DATA, status); break;
    case FileCall::nonblocking: MOVE(i, _at, file, a.offset, DATA, request); break;
    case FileCall::collective: MOVE(, _at_all, file, a.offset, DATA, status); break;
    case FileCall::nonblocking_collective: MOVE(i, _at_all, file, a.offset, DATA, request); break;
    case FileCall::split: MOVE(, _at_all_begin, file, a.offset, DATA); END(_at_all);
  }
}

void access_at_own_pointer(MPI_File file, const FileAccess& a, MPI_Status* status, MPI_Request* request) {
  MPI_File_seek(file, a.offset, MPI_SEEK_SET);
  switch (a.call.manner) {
    case FileCall::blocking: MOVE(, , file, DATA, status); break;
    case FileCall::nonblocking: MOVE(i, , file, DATA, request); break;
    case FileCall::collective: MOVE(, _all, file, DATA, status); break;
    case FileCall::nonblocking_collective: MOVE(i, _all, file, DATA, request); break;
    case FileCall::split: MOVE(, _all_begin, file, DATA); END(_all);
  }
}

void access_at_shared_pointer(MPI_File file, const FileAccess& a, MPI_Status* status, MPI_Request* request) {
  switch (a.call.manner) {
    case FileCall::blocking: MOVE(, _shared, file, DATA, status); break;
    case FileCall::nonblocking: MOVE(i, _shared, file, DATA, request); break;
    case FileCall::collective: MOVE(, _ordered, file, DATA, status); break;
    default: MOVE(, _ordered_begin, file, DATA); END(_ordered);
  }
}

#undef DATA
#undef END
#undef MOVE

int access_now(MPI_File file, const FileAccess& access, const FinishRequest& finish) {
  constexpr std::array by_position{access_at_offset, access_at_own_pointer, access_at_shared_pointer};
  MPI_Status status{};
  MPI_Request request = MPI_REQUEST_NULL;
  by_position.at(access.call.position)(file, access, &status, &request);
  if (request != MPI_REQUEST_NULL) finish(request, &status);
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  return bytes;
}

}  // namespace

ScratchFile::ScratchFile(const Bytes& contents, MPI_Comm comm) : comm_(comm) {
  std::array<char, PATH_MAX> name{};
  if (rank(comm_) == 0) {
    directory_ = std::filesystem::temp_directory_path() / "mpimedic-test-XXXXXX";
    if (mkdtemp(directory_.data()) == nullptr) abort_job("cannot make " + directory_);
    directory_.copy(name.data(), name.size() - 1);
    std::ofstream file(path(), std::ios::binary);
    file.write(reinterpret_cast<const char*>(contents.data()), static_cast<std::streamsize>(contents.size()));
    if (!file.flush()) abort_job("cannot write " + path());
  }
  MPI_Bcast(name.data(), name.size(), MPI_CHAR, 0, comm_);
  directory_ = name.data();
}

ScratchFile::~ScratchFile() {
  MPI_Barrier(comm_);
  if (rank(comm_) == 0) std::filesystem::remove_all(directory_);
}

Bytes ScratchFile::contents() const {
  MPI_Barrier(comm_);
  Bytes bytes(std::filesystem::file_size(path()));
  std::ifstream(path(), std::ios::binary)
      .read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  MPI_Barrier(comm_);
  return bytes;
}

OpenFile::OpenFile(const ScratchFile& file, MPI_Comm comm) {
  if (MPI_File_open(comm, file.path().c_str(), MPI_MODE_RDWR, MPI_INFO_NULL, &handle_) != MPI_SUCCESS) {
    abort_job("cannot open " + file.path());
  }
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_create_errhandler(abort_on_file_error, &handler);
  MPI_File_set_errhandler(handle_, handler);
  MPI_Errhandler_free(&handler);
}

bool uses_ompio() {
  const char* choice = std::getenv("OMPI_MCA_io");
  return is_open_mpi() && (choice == nullptr || std::string_view(choice) == "ompio");
}

std::string FileCall::name() const {
  constexpr std::array manners{"blocking", "nonblocking", "collective", "nonblocking-collective", "split"};
  constexpr std::array positions{"-at-offset", "-at-own-pointer", "-at-shared-pointer"};
  return std::string(manners.at(manner)) + positions.at(position) + (large ? "-large" : "");
}

std::vector<FileCall> every_file_call() {
  std::vector<FileCall> calls;
  for (const auto position : {FileCall::at_offset, FileCall::own_pointer, FileCall::shared_pointer}) {
    for (const auto manner : {FileCall::blocking, FileCall::nonblocking, FileCall::collective,
                              FileCall::nonblocking_collective, FileCall::split}) {
      if (position == FileCall::shared_pointer && manner == FileCall::nonblocking_collective) continue;
      // The ROMIO in Open MPI crashes in these.
      if (manner == FileCall::nonblocking_collective && is_open_mpi() && !uses_ompio()) continue;
      calls.push_back({position, manner, false});
      if (HAVE_LARGE_COUNTS) calls.push_back({position, manner, true});
    }
  }
  return calls;
}

int access_file(MPI_File file, const FileAccess& access) {
  return access_file(file, access,
                     [](MPI_Request request, MPI_Status* status) { MPI_Wait(&request, status); });
}

int access_file(MPI_File file, const FileAccess& access, const FinishRequest& finish) {
  if (access.call.position != FileCall::shared_pointer) return access_now(file, access, finish);
  MPI_Offset first = access.offset;
  MPI_Bcast(&first, 1, MPI_OFFSET, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_seek_shared(file, first, MPI_SEEK_SET);
  if (access.call.is_collective()) return access_now(file, access, finish);

  // Otherwise luck would decide the order.
  int bytes = 0;
  for (int turn = 0; turn < ranks(); ++turn) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (turn == rank()) bytes = access_now(file, access, finish);
  }
  return bytes;
}

}  // namespace mpimedic::test
