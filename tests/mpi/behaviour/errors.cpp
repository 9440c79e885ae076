#include "mpi/behaviour/errors.hpp"

#include <utility>

#include "mpi/support/world.hpp"

namespace mpimedic::test {
namespace {

ErrorRecorder* current_recorder = nullptr;

}  // namespace

ErrorRecorder::ErrorRecorder(MPI_Comm comm, std::function<void()> reaction)
    : comm_(comm), reaction_(std::move(reaction)) {
  current_recorder = this;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(handle, &handler);
  MPI_Comm_set_errhandler(comm_, handler);
  MPI_Errhandler_free(&handler);
}

ErrorRecorder::~ErrorRecorder() {
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
  current_recorder = nullptr;
}

void ErrorRecorder::handle(MPI_Comm* /*comm*/, int* code, ...) {
  current_recorder->classes_.push_back(error_class(*code));
  current_recorder->reaction_();
}

}  // namespace mpimedic::test
