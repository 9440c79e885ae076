// Each rank writes a block of a file with one call and layout, and reads it back with others.
#include "mpi/differential/step.hpp"
#include "mpi/rma_io/file.hpp"

namespace mpimedic::test {
namespace {

// ROMIO crashes or misplaces data with nested types and with blocks that are out of order.
Type draw_memory_type(Step& step, const Payload& payload) {
  if (uses_ompio()) return step.layout_for(payload);
  const int stride = step.own.between(1, 3);
  step.describe("stride " + std::to_string(stride) + " of " + payload.leaf.name);
  return strided(payload.leaves, 1, stride, payload.leaf.type);
}

void access_block(Step& step, const ScratchFile& scratch, Direction direction, const Payload& payload,
                  const Type& view) {
  const FileCall call = step.shared.pick(every_file_call());
  step.describe((direction == Direction::write ? "write-" : "read-") + call.name());
  const Type type = draw_memory_type(step, payload);
  void* data = direction == Direction::write ? step.trial.input(payload.count, type)
                                             : step.trial.output(payload.count, type);
  const OpenFile file(scratch);
  MPI_File_set_view(file, 0, MPI_BYTE, view, "native", MPI_INFO_NULL);
  const MPI_Offset offset = MPI_Offset{rank()} * payload.count * size_of(type);
  step.trial.note("bytes", access_file(file, {direction, call, offset, data, payload.count, type}));
  step.trial.look_at(data);
}

void write_and_read(Step& step) {
  const Payload payload = draw_payload(step.shared, Leaves::plain);
  const int size = payload.count * payload.leaves * size_of(payload.leaf.type);
  const int stripe = step.shared.between(100, 3000);
  const bool striped = step.shared.one_in(3);
  if (striped) step.describe("striped");
  const Type view = striped ? resized(contiguous(stripe, MPI_BYTE), 0, stripe + 9) : Type(MPI_BYTE);

  // Filled, since ROMIO leaves garbage in a view's holes beyond the end of the file.
  const ScratchFile scratch(Bytes(std::size_t{2} * ranks() * size));
  access_block(step, scratch, Direction::write, payload, view);
  step.trial.note("file " + std::to_string(hash_of(scratch.contents())));
  access_block(step, scratch, Direction::read, payload, view);
}

const Family file_family("files", 2, write_and_read);

}  // namespace
}  // namespace mpimedic::test
