#include "mpi/support/datatype.hpp"

#include <algorithm>
#include <optional>

namespace mpimedic::test {

Type Type::commit_and_own(MPI_Datatype handle) {
  MPI_Type_commit(&handle);
  Type type(handle);
  type.handle_ = {new MPI_Datatype(handle), [](MPI_Datatype* owned) {
                    MPI_Type_free(owned);
                    delete owned;
                  }};
  return type;
}

Type contiguous(int count, MPI_Datatype element) { return Type::make(MPI_Type_contiguous, count, element); }

Type strided(int count, int block, int stride, MPI_Datatype element) {
  return Type::make(MPI_Type_vector, count, block, stride, element);
}

Type resized(MPI_Datatype type, MPI_Aint lower_bound, MPI_Aint extent) {
  return Type::make(MPI_Type_create_resized, type, lower_bound, extent);
}

Type structure(const std::vector<Field>& fields) {
  std::vector<int> counts;
  std::vector<MPI_Aint> offsets;
  std::vector<MPI_Datatype> types;
  for (const Field& field : fields) {
    counts.push_back(field.count);
    offsets.push_back(field.offset);
    types.push_back(field.type);
  }
  return Type::make(MPI_Type_create_struct, static_cast<int>(fields.size()), counts.data(), offsets.data(),
                    types.data());
}

Type ints_with_holes() { return resized(structure({{1, 4, MPI_INT}, {2, 12, MPI_INT}}), 0, 28); }

int size_of(MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  return size;
}

MPI_Aint extent_of(MPI_Datatype type) {
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(type, &lower_bound, &extent);
  return extent;
}

MPI_Aint address_of(const void* pointer) {
  MPI_Aint address = 0;
  MPI_Get_address(pointer, &address);
  return address;
}

Span span_of(const Field& field) {
  if (field.count == 0 || size_of(field.type) == 0) return {};
  MPI_Aint lower = 0;
  MPI_Aint length = 0;
  MPI_Type_get_true_extent(field.type, &lower, &length);
  const MPI_Aint last = (field.count - 1) * extent_of(field.type);
  lower += field.offset;
  return {lower + std::min<MPI_Aint>(last, 0), lower + length + std::max<MPI_Aint>(last, 0)};
}

Span span_of(const std::vector<Field>& fields) {
  std::optional<Span> whole;
  for (const Field& field : fields) {
    const Span part = span_of(field);
    if (part.lower == part.upper) continue;
    whole = whole ? Span{std::min(whole->lower, part.lower), std::max(whole->upper, part.upper)} : part;
  }
  return whole.value_or(Span{});
}

void fill(Buffer& buffer, const Field& field, std::uint64_t seed) {
  const int size = field.count * size_of(field.type);
  if (size == 0) return;
  Bytes image = buffer.image();
  int position = 0;
  MPI_Unpack(data_bytes(size, seed).data(), size, &position, image.data() + buffer.origin() + field.offset,
             field.count, field.type, MPI_COMM_SELF);
  buffer.set_image(image);
}

}  // namespace mpimedic::test
