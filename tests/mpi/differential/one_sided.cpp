// Epochs of one-sided operations, with the window and the origin's buffers in any kind of memory.
#include "mpi/differential/step.hpp"
#include "mpi/rma_io/remote_access.hpp"

namespace mpimedic::test {
namespace {

// All are exact, and keep data bytes apart from blank ones.
MPI_Op draw_remote_operation(Random& random, MPI_Datatype leaf, bool fetches) {
  if (fetches && random.one_in(4)) return MPI_NO_OP;
  if (leaf == MPI_CHAR || random.one_in(3)) return MPI_REPLACE;
  return leaf == MPI_DOUBLE ? MPI_MAX : random.pick<MPI_Op>({MPI_SUM, MPI_BXOR, MPI_MIN});
}

RemoteAccess draw_atomic_access(Step& step, Verb verb) {
  RemoteAccess access{verb, 1, step.shared.pick<MPI_Datatype>({MPI_INT, MPI_INT64_T})};
  if (verb == Verb::fetch_and_op) access.op = draw_remote_operation(step.own, access.target_type, true);
  access.matches = step.own.one_in(2);
  return access;
}

// `target_types` keeps the target's type alive.
RemoteAccess draw_bulk_access(Step& step, Verb verb, std::vector<Type>& target_types) {
  const bool combines = verb == Verb::accumulate || verb == Verb::get_accumulate;
  // Intel MPI crashes in epochs with R forms once the program has used other kinds of requests.
  const bool with_request = step.shared.one_in(2) && library() != Library::intel_mpi;
  // With derived types, MPICH 4.0 completes an Rget before the data is there.
  const bool fragile = with_request && library() == Library::mpich_4;
  Payload payload = draw_payload(step.shared, combines || fragile ? Leaves::plain : Leaves::any);
  // When they combine into some nested types, Open MPI 4 corrupts its heap and MPICH 4.0 fails an assertion.
  const bool corrupts = combines && (library() == Library::open_mpi_4 || library() == Library::mpich_4);
  if (fragile || corrupts) payload = without_layout(payload);
  const Layout at_target = draw_layout(step.shared, payload);
  step.describe("at " + at_target.name);

  RemoteAccess access{verb, payload.count, target_types.emplace_back(at_target.type)};
  if (combines) access.op = draw_remote_operation(step.own, payload.leaf.type, verb == Verb::get_accumulate);
  access.origin_type = step.layout_for(payload);
  access.result_type = step.layout_for(payload);
  access.large = step.draw_large();
  access.with_request = with_request;
  if (access.with_request) step.describe("with-request");
  return access;
}

void access_windows(Step& step) {
  std::vector<Type> target_types;
  std::vector<Epoch> epochs(step.shared.between(1, 2));
  for (Epoch& epoch : epochs) {
    epoch.sync = step.shared.pick(every_sync());
    epoch.completion = step.own.pick(completion_calls());
    step.describe(std::string(name_of(epoch.sync)) + " " + name_of(epoch.completion));
    for (int left = step.shared.between(1, 3); left > 0; --left) {
      const Verb verb = step.shared.pick({Verb::put, Verb::put, Verb::get, Verb::get, Verb::accumulate,
                                          Verb::get_accumulate, Verb::fetch_and_op, Verb::compare_and_swap});
      step.describe(name_of(verb));
      epoch.accesses.push_back(verb >= Verb::fetch_and_op ? draw_atomic_access(step, verb)
                                                          : draw_bulk_access(step, verb, target_types));
      epoch.accesses.back().to_nobody = step.own.one_in(12);
    }
  }
  run_epochs(step.trial, WindowMemory::of_the_trial, epochs);
}

const Family one_sided_family("one_sided", 2, access_windows);

}  // namespace
}  // namespace mpimedic::test
