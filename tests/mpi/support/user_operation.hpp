// A reduction of the program's own, for any datatype.
#pragma once

#include <mpi.h>

namespace mpimedic::test {

// It works on the type's bytes where the type says they are, and ends the job if MPI hands it another type.
// One may exist at a time.
class UserOperation {
 public:
  enum Order { ordered, commutative };

  UserOperation(MPI_Datatype type, Order order);
  UserOperation(const UserOperation&) = delete;
  UserOperation& operator=(const UserOperation&) = delete;
  ~UserOperation() { MPI_Op_free(&handle_); }

  operator MPI_Op() const { return handle_; }

 private:
  MPI_Op handle_ = MPI_OP_NULL;
};

}  // namespace mpimedic::test
