// Files that remove themselves, and every call that reads or writes one.
#pragma once

#include <mpi.h>

#include <functional>
#include <string>
#include <vector>

#include "mpi/support/bytes.hpp"

namespace mpimedic::test {

// A file that all ranks of `comm` know, alone in a new directory under $TMPDIR.
class ScratchFile {
 public:
  explicit ScratchFile(const Bytes& contents = {}, MPI_Comm comm = MPI_COMM_WORLD);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  std::string path() const { return directory_ + "/data"; }
  // Read without MPI, once all ranks have come here.
  Bytes contents() const;

 private:
  MPI_Comm comm_;
  std::string directory_;
};

// Open for reading and writing, for a scope. An error ends the job.
class OpenFile {
 public:
  explicit OpenFile(const ScratchFile& file, MPI_Comm comm = MPI_COMM_WORLD);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { MPI_File_close(&handle_); }

  operator MPI_File() const { return handle_; }

 private:
  MPI_File handle_ = MPI_FILE_NULL;
};

// Whether MPI-IO is Open MPI's own. All else is ROMIO.
bool uses_ompio();

struct FileCall {
  enum Position { at_offset, own_pointer, shared_pointer };
  enum Manner { blocking, nonblocking, collective, nonblocking_collective, split };

  bool is_collective() const { return manner >= collective; }
  bool has_request() const { return manner == nonblocking || manner == nonblocking_collective; }
  // What follows `read` or `write` in MPI's name, more or less.
  std::string name() const;

  Position position;
  Manner manner;
  bool large = false;
};

// Those that work in this MPI, with their `_c` forms if it has them.
std::vector<FileCall> every_file_call();

enum class Direction { read, write };

struct FileAccess {
  Direction direction;
  FileCall call;
  // In units of the view. With the shared pointer, each rank's data must follow the previous rank's.
  MPI_Offset offset;
  void* data;
  int count;
  MPI_Datatype type;
};

// All ranks call this together. Returns the number of bytes that the status reports.
int access_file(MPI_File file, const FileAccess& access);

// The same, but `finish` completes the request, if the call has one.
using FinishRequest = std::function<void(MPI_Request, MPI_Status*)>;
int access_file(MPI_File file, const FileAccess& access, const FinishRequest& finish);

}  // namespace mpimedic::test
