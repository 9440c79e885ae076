// Watches the errors that are raised on a communicator.
#pragma once

#include <mpi.h>

#include <functional>
#include <vector>

namespace mpimedic::test {

// The communicator's error handler for a scope. It records each error, runs `reaction`, and returns.
class ErrorRecorder {
 public:
  explicit ErrorRecorder(
      MPI_Comm comm = MPI_COMM_WORLD, std::function<void()> reaction = [] {});
  ErrorRecorder(const ErrorRecorder&) = delete;
  ErrorRecorder& operator=(const ErrorRecorder&) = delete;
  ~ErrorRecorder();

  const std::vector<int>& classes() const { return classes_; }

 private:
  static void handle(MPI_Comm* comm, int* code, ...);

  MPI_Comm comm_;
  std::function<void()> reaction_;
  std::vector<int> classes_;
};

}  // namespace mpimedic::test
