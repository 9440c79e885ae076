#include "mpi/support/user_operation.hpp"

#include <cstddef>
#include <vector>

#include "mpi/support/datatype.hpp"
#include "mpi/support/world.hpp"

namespace mpimedic::test {
namespace {

// Worked out beforehand, since the operation runs inside MPI.
struct {
  MPI_Datatype type;
  MPI_Aint extent;
  std::vector<std::ptrdiff_t> offsets;
} operand;

std::vector<std::ptrdiff_t> data_offsets(MPI_Datatype type) {
  Buffer element(Memory::host, span_of({1, 0, type}));
  fill(element, {1, 0, type}, 0);
  const Bytes image = element.image();
  std::vector<std::ptrdiff_t> offsets;
  for (std::size_t i = 0; i < image.size(); ++i) {
    if (image[i] != blank_byte(i)) offsets.push_back(static_cast<std::ptrdiff_t>(i) - element.origin());
  }
  return offsets;
}

// The bits in `LeftBits` come from the left operand alone, which is associative but not commutative.
template <unsigned LeftBits>
void combine(void* left, void* right, int* count, MPI_Datatype* type) {
  if (*type != operand.type) abort_job("a user operation was given a datatype that is not the program's");
  for (int element = 0; element < *count; ++element) {
    const auto* from = static_cast<const unsigned char*>(left) + element * operand.extent;
    auto* to = static_cast<unsigned char*>(right) + element * operand.extent;
    for (const std::ptrdiff_t offset : operand.offsets) to[offset] = from[offset] ^ (to[offset] & ~LeftBits);
  }
}

}  // namespace

UserOperation::UserOperation(MPI_Datatype type, Order order) {
  operand = {type, extent_of(type), data_offsets(type)};
  MPI_Op_create(order == commutative ? combine<0> : combine<7>, order == commutative ? 1 : 0, &handle_);
}

}  // namespace mpimedic::test
