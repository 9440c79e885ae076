// Calls that involve no other rank: packing, unpacking and MPI_Reduce_local.
#include "mpi/differential/operation.hpp"
#include "mpi/differential/step.hpp"

namespace mpimedic::test {
namespace {

// A place in a packed buffer. Each form of the calls counts it in another type.
struct Cursor {
  template <class Position, class Call>
  void advance(const Call& call) {
    auto moved = static_cast<Position>(position);
    call(&moved);
    position = static_cast<int>(moved);
  }

  void* packed;
  int size;
  int position;
  bool external;
  bool large;
};

#if HAVE_LARGE_COUNTS
#define ADVANCE(cursor, Position, call, ...)                                                   \
  ((cursor).large ? (cursor).advance<MPI_Count>([&](MPI_Count* at) { call##_c(__VA_ARGS__); }) \
                  : (cursor).advance<Position>([&](auto* at) { call(__VA_ARGS__); }))
#else
#define ADVANCE(cursor, Position, call, ...) (cursor).advance<Position>([&](auto* at) { call(__VA_ARGS__); })
#endif

void pack(Cursor& c, const void* data, int count, MPI_Datatype type) {
  c.external ? ADVANCE(c, MPI_Aint, MPI_Pack_external, "external32", data, count, type, c.packed, c.size, at)
             : ADVANCE(c, int, MPI_Pack, data, count, type, c.packed, c.size, at, MPI_COMM_WORLD);
}

void unpack(Cursor& c, void* data, int count, MPI_Datatype type) {
  c.external
      ? ADVANCE(c, MPI_Aint, MPI_Unpack_external, "external32", c.packed, c.size, at, data, count, type)
      : ADVANCE(c, int, MPI_Unpack, c.packed, c.size, at, data, count, type, MPI_COMM_WORLD);
}

// Two items go into the middle of one buffer, and come out in other layouts.
void pack_and_unpack(Step& step) {
  const bool external = step.shared.one_in(2);
  step.describe(external ? "Pack_external" : "Pack");
  const bool large = step.draw_large();
  const Leaves leaves = external ? Leaves::plain : Leaves::any;
  std::vector items{draw_payload(step.own, leaves), draw_payload(step.own, leaves)};
  for (Payload& item : items) {
    // MPICH crashes when it converts a struct, and Intel MPI with other derived types too.
    item.allows_structs = !external || is_open_mpi();
    if (external && library() == Library::intel_mpi) item = without_layout(item);
  }
  const int start = 8 * step.own.below(3);
  int size = start + step.own.between(1, 20);
  for (const Payload& item : items) size += item.count * item.leaves * size_of(item.leaf.type);

  Cursor cursor{step.trial.output(size, MPI_BYTE), size, start, external, large};
  for (const Payload& item : items) {
    MPI_Datatype type = step.layout_for(item);
    pack(cursor, step.trial.input(item.count, type), item.count, type);
    step.trial.note("packed up to", cursor.position);
    step.trial.look_at(cursor.packed);
  }
  cursor.position = start;
  for (const Payload& item : items) {
    MPI_Datatype type = step.layout_for(item);
    unpack(cursor, step.trial.output(item.count, type), item.count, type);
    step.trial.note("unpacked up to", cursor.position);
  }
}

void reduce_locally(Step& step) {
  const bool large = step.draw_large();
  const Payload payload = draw_payload(step.shared);
  const Operation operation(step, payload);
  const void* in = step.trial.input(payload.count, operation.type);
  void* in_out = step.trial.in_out(payload.count, operation.type);
  CALL_EITHER(large, MPI_Reduce_local, in, in_out, payload.count, operation.type, operation.op);
}

const Family packing_family("packing", 2, pack_and_unpack);
const Family local_reduction_family("local_reduction", 1, reduce_locally);

}  // namespace
}  // namespace mpimedic::test
