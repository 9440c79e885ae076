#include "mpi/differential/collective_call.hpp"

#include <array>

namespace mpimedic::test {
namespace {

// Offsets are multiples of `unit`.
Blocks place_blocks(Random& random, std::vector<Field> fields, MPI_Aint unit) {
  MPI_Aint next = 0;
  for (const int peer : random.permutation(static_cast<int>(fields.size()))) {
    Field& field = fields[peer];
    const Span span = span_of(field);
    field.offset = unit * ((std::max<MPI_Aint>(next - span.lower, 0) + unit - 1) / unit + random.below(3));
    next = std::max(next, field.offset + span.upper);
  }
  Blocks blocks;
  blocks.types.reserve(1);
  for (const Field& field : fields) {
    blocks.counts.push_back(field.count);
    blocks.types.push_back(field.type);
  }
  blocks.fields = std::move(fields);
  return blocks;
}

}  // namespace

CollectiveCall::CollectiveCall(Step& step, MPI_Comm comm)
    : step(step),
      comm(comm),
      form(static_cast<Form>(step.shared.below(HAVE_MPI_4_CALLS ? 3 : 2))),
      large(step.draw_large()),
      // In MPICH 4.0 and Intel MPI, Gather and in-place Alltoall fail on mixed basic types.
      payload(draw_payload(step.shared, like_mpich_4() ? Leaves::plain : Leaves::any)),
      counts_(step.shared.next()) {
  int flag = 0;
  MPI_Comm_test_inter(comm, &flag);
  inter = flag != 0;
  step.describe("count=" + std::to_string(payload.count) + "x" + std::to_string(payload.leaves));
}

int CollectiveCall::count_between(int first, int second) const {
  Random random = counts_.branch(std::min(first, second)).branch(std::max(first, second));
  return random.one_in(5) ? 0 : random.between(payload.count / 2, payload.count + 1);
}

Blocks CollectiveCall::v_blocks(int peers, const std::function<int(int)>& count_of) {
  MPI_Datatype type = step.layout_for(payload);
  std::vector<Field> fields(peers);
  for (int peer = 0; peer < peers; ++peer) fields[peer] = {count_of(peer), 0, type};
  Blocks blocks = place_blocks(step.own, fields, extent_of(type));
  blocks.type = type;
  for (const Field& field : blocks.fields) {
    blocks.displacements.push_back(static_cast<int>(field.offset / extent_of(type)));
  }
  return blocks;
}

Blocks CollectiveCall::w_blocks(int peers, const std::function<int(int)>& count_of) {
  std::vector<Field> fields(peers);
  for (int peer = 0; peer < peers; ++peer) fields[peer] = {count_of(peer), 0, step.layout_for(payload)};
  Blocks blocks = place_blocks(step.own, fields, sizeof(double));
  for (const Field& field : blocks.fields) blocks.displacements.push_back(static_cast<int>(field.offset));
  return blocks;
}

void* CollectiveCall::input(const std::vector<Field>& fields) {
  void* data = step.trial.input(fields);
  for (const Field& field : fields) inputs_.emplace_back(data, field);
  return data;
}

void* CollectiveCall::in_place(const std::vector<Field>& fields, const std::vector<Field>& own) {
  void* data = step.trial.output(fields);
  for (const Field& field : own) {
    step.trial.refill(data, field);
    inputs_.emplace_back(data, field);
  }
  return data;
}

Root CollectiveCall::draw_root() {
  const int root = step.shared.below(ranks());
  if (!inter) return {rank(comm) == root, root};
  // Here `root` is a rank of the world, whose rank 0 is alone on its side.
  if ((root == 0) != (rank() == 0)) return {false, std::max(root - 1, 0)};
  return {rank() == root, rank() == root ? MPI_ROOT : MPI_PROC_NULL};
}

bool CollectiveCall::draw_in_place() {
  const bool in_place = step.shared.one_in(3) && !inter;
  if (in_place) step.describe("in-place");
  return in_place;
}

void CollectiveCall::run(const char* name, const void* output,
                         const std::function<int(MPI_Request*)>& issue) {
  step.describe(std::array{"blocking", "nonblocking", "persistent"}[static_cast<int>(form)]);
  step.describe(name);
  MPI_Request request = MPI_REQUEST_NULL;
  issue(&request);
  if (form == Form::blocking) return;

  Requests requests(step.trial);
  requests.add(request, output);
  if (form == Form::nonblocking) {
    step.complete(requests);
    return;
  }
  for (int round = 0; round < 2; ++round) {
    for (const auto& [data, field] : inputs_) step.trial.refill(data, field);
    requests.start();
    step.complete(requests, RequestKinds::of_mpi_4);
  }
}

}  // namespace mpimedic::test
