// The MPI calls of the probe. They go to the MPI_ names as a program's do, so that the guard can stand before
// them.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "abi/pmpi.hpp"

namespace mpimedic::probe {

using abi::Handle;

// Loads the libraries in their order. The last is the MPI. Throws if that cannot be used.
void load_mpi(const std::vector<std::string>& libraries);

// Some of the job's ranks.
struct Group {
  Handle comm = 0;
  int rank = 0;
  int size = 1;

  static Group of(Handle comm);
  int next() const { return (rank + 1) % size; }
  int previous() const { return (rank + size - 1) % size; }
};

namespace mpi {

// Throws MPI's own words for an error.
class Call {
 public:
  constexpr Call(const char* name, const char* large_name)
      : name_(name), function_(name), large_(large_name) {}

  // While this is set, a call goes to its _c form if it has one. Every argument is passed as 64 bits anyway.
  static inline constinit bool large_counts = false;

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    const abi::Function& function = large_counts && large_ ? large_ : function_;
    if (const int code = function(arguments...); code != abi::success) throw_error(code);
  }

 private:
  [[noreturn]] void throw_error(int code) const;

  const char* name_;
  abi::Function function_, large_;
};

#define MPIMEDIC_CALLS(name) inline constinit const Call name("MPI_" #name, "MPI_" #name "_c")
MPIMEDIC_CALLS(Accumulate);
MPIMEDIC_CALLS(Allgather);
MPIMEDIC_CALLS(Allreduce);
MPIMEDIC_CALLS(Alltoall);
MPIMEDIC_CALLS(Barrier);
MPIMEDIC_CALLS(Bcast);
MPIMEDIC_CALLS(Comm_rank);
MPIMEDIC_CALLS(Comm_set_errhandler);
MPIMEDIC_CALLS(Comm_size);
MPIMEDIC_CALLS(Comm_split);
MPIMEDIC_CALLS(File_close);
MPIMEDIC_CALLS(File_open);
MPIMEDIC_CALLS(File_read_at_all);
MPIMEDIC_CALLS(File_set_view);
MPIMEDIC_CALLS(File_sync);
MPIMEDIC_CALLS(File_write_at);
MPIMEDIC_CALLS(File_write_at_all);
MPIMEDIC_CALLS(File_write_ordered);
MPIMEDIC_CALLS(Finalize);
MPIMEDIC_CALLS(Get);
MPIMEDIC_CALLS(Iallreduce);
MPIMEDIC_CALLS(Ibcast);
MPIMEDIC_CALLS(Init);
MPIMEDIC_CALLS(Init_thread);
MPIMEDIC_CALLS(Irecv);
MPIMEDIC_CALLS(Isend);
MPIMEDIC_CALLS(Put);
MPIMEDIC_CALLS(Recv);
MPIMEDIC_CALLS(Send);
MPIMEDIC_CALLS(Sendrecv);
MPIMEDIC_CALLS(Type_commit);
MPIMEDIC_CALLS(Type_vector);
MPIMEDIC_CALLS(Wait);
MPIMEDIC_CALLS(Win_create);
MPIMEDIC_CALLS(Win_fence);
MPIMEDIC_CALLS(Win_free);
MPIMEDIC_CALLS(Win_set_errhandler);
#undef MPIMEDIC_CALLS

}  // namespace mpi

// `blocks` blocks of `length` doubles, which start `stride` doubles apart.
class VectorType {
 public:
  VectorType(std::size_t blocks, std::size_t length, std::size_t stride);
  VectorType(const VectorType&) = delete;
  VectorType& operator=(const VectorType&) = delete;
  ~VectorType();

  Handle get() const { return type_.get(); }

 private:
  abi::HandleSlot type_;
};

}  // namespace mpimedic::probe
