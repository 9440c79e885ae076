// A reduction of the program's own, for any datatype.
#pragma once

#include <mpi.h>

#include "mpi/support/world.hpp"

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

// On types with holes, MPICH and Intel MPI overrun their own scratch space if the operation does not commute.
inline bool can_reduce_scatter_in_order() { return is_open_mpi(); }

}  // namespace mpimedic::test
