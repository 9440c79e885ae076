// Sendrecv and its relatives, round a ring or along a chain that ends in MPI_PROC_NULL.
#include "mpi/differential/step.hpp"

namespace mpimedic::test {
namespace {

void shift(Step& step) {
  const Communicator comm = step.draw_communicator(false);
  const bool large = step.draw_large();
  const bool may_not_block = step.shared.one_in(2) && HAVE_MPI_4_CALLS;
  // MPICH 4.0 takes a replacing call's message of mixed basic types for a truncated one.
  Payload payload = draw_payload(step.shared, library() == Library::mpich_4 ? Leaves::plain : Leaves::any);
  // With derived types, MPICH's and Intel's Isendrecv calls send garbage or free the type twice.
  if (may_not_block && !is_open_mpi()) payload = without_layout(draw_payload(step.shared, Leaves::plain));
  const bool chain = step.shared.one_in(3);
  const int to = chain && rank(comm) == ranks() - 1 ? MPI_PROC_NULL : (rank(comm) + 1) % ranks();
  const int from = chain && rank(comm) == 0 ? MPI_PROC_NULL : (rank(comm) + ranks() - 1) % ranks();
  const bool replace = step.own.one_in(2);
  const bool nonblocking = may_not_block && !step.own.one_in(4);
  step.describe(std::string(nonblocking ? "Isendrecv" : "Sendrecv") + (replace ? "_replace" : "") +
                (chain ? " chain" : ""));

  MPI_Datatype type = step.layout_for(payload);
  const int count = payload.count + (replace ? 0 : step.own.below(3));
  void* data = replace ? step.trial.in_out(count, type) : step.trial.output(count, type);
  MPI_Datatype out_type = replace ? type : step.layout_for(payload);
  const void* out = replace ? data : step.trial.input(payload.count, out_type);

  if (!nonblocking) {
    MPI_Status status{};
    replace ? CALL_EITHER(large, MPI_Sendrecv_replace, data, count, type, to, 0, from, 0, comm, &status)
            : CALL_EITHER(large, MPI_Sendrecv, out, payload.count, out_type, to, 0, data, count, type, from,
                          0, comm, &status);
    step.trial.note(status, type);
    return;
  }
#if HAVE_MPI_4_CALLS
  MPI_Request request = MPI_REQUEST_NULL;
  replace ? CALL_EITHER(large, MPI_Isendrecv_replace, data, count, type, to, 0, from, 0, comm, &request)
          : CALL_EITHER(large, MPI_Isendrecv, out, payload.count, out_type, to, 0, data, count, type, from, 0,
                        comm, &request);
  Requests requests(step.trial);
  requests.add_receive(request, data, type);
  step.complete(requests);
#endif
}

const Family send_receive_family("send_receive", 2, shift);

}  // namespace
}  // namespace mpimedic::test
