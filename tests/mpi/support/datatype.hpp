// Datatypes that free themselves, and where their data lies.
#pragma once

#include <mpi.h>

#include <memory>
#include <vector>

#include "mpi/support/buffer.hpp"

namespace mpimedic::test {

// A committed datatype. Copies share it.
class Type {
 public:
  // Does not take ownership: this is for predefined types.
  Type(MPI_Datatype handle) : handle_(std::make_shared<MPI_Datatype>(handle)) {}

  // Calls a constructor such as MPI_Type_vector with all but its last argument.
  template <class Constructor, class... Arguments>
  static Type make(Constructor constructor, const Arguments&... arguments) {
    MPI_Datatype handle = MPI_DATATYPE_NULL;
    constructor(arguments..., &handle);
    return commit_and_own(handle);
  }

  operator MPI_Datatype() const { return *handle_; }

 private:
  static Type commit_and_own(MPI_Datatype handle);

  std::shared_ptr<MPI_Datatype> handle_;
};

struct Field {
  int count;
  MPI_Aint offset;
  MPI_Datatype type;
};

Type contiguous(int count, MPI_Datatype element);
Type strided(int count, int block, int stride, MPI_Datatype element);
Type resized(MPI_Datatype type, MPI_Aint lower_bound, MPI_Aint extent);
Type structure(const std::vector<Field>& fields);

// Three ints with holes before, between and after them.
Type ints_with_holes();

int size_of(MPI_Datatype type);
MPI_Aint extent_of(MPI_Datatype type);
MPI_Aint address_of(const void* pointer);

Span span_of(const Field& field);
Span span_of(const std::vector<Field>& fields);

// Puts data at the field's places, and nowhere else.
void fill(Buffer& buffer, const Field& field, std::uint64_t seed);

}  // namespace mpimedic::test
