// Reductions: blocking, nonblocking and persistent, within a group and between two.
#include "mpi/differential/collective_call.hpp"
#include "mpi/differential/operation.hpp"

namespace mpimedic::test {
namespace {

struct Operands {
  Operands(CollectiveCall& c, const Operation& o, bool in_place, int out_count, int in_count)
      : out(in_place ? MPI_IN_PLACE : c.input(o.elements(out_count))),
        in(in_place ? c.in_place(o.elements(out_count), o.elements(out_count))
                    : c.output(o.elements(in_count))) {}

  const void* out;
  void* in;
};

void reduce(CollectiveCall& c, const Operation& o, int count) {
  const Root root = c.draw_root();
  // In MPICH 4.0 and Intel MPI, an in-place Reduce crashes or goes wrong unless the root is rank 0.
  const bool may_be_in_place = root.is_here && (root.argument == 0 || !like_mpich_4());
  const Operands x(c, o, c.draw_in_place() && may_be_in_place, count, count);
  RUN_COLLECTIVE(c, x.in, Reduce, reduce, x.out, x.in, count, o.type, o.op, root.argument, c.comm);
}

void allreduce(CollectiveCall& c, const Operation& o, int count) {
  const Operands x(c, o, c.draw_in_place(), count, count);
  RUN_COLLECTIVE(c, x.in, Allreduce, allreduce, x.out, x.in, count, o.type, o.op, c.comm);
}

void scan(CollectiveCall& c, const Operation& o, int count) {
  const Operands x(c, o, c.draw_in_place(), count, count);
  RUN_COLLECTIVE(c, x.in, Scan, scan, x.out, x.in, count, o.type, o.op, c.comm);
}

void exscan(CollectiveCall& c, const Operation& o, int count) {
  const Operands x(c, o, c.draw_in_place(), count, count);
  const bool undefined = rank(c.comm) == 0;
  RUN_COLLECTIVE(c, undefined ? nullptr : x.in, Exscan, exscan, x.out, x.in, count, o.type, o.op, c.comm);
  if (undefined) c.step.trial.refill(x.in, {count, 0, o.type});
}

// The total is the same in both groups of an intercommunicator.
void reduce_scatter(CollectiveCall& c, const Operation& o, int count, bool evenly) {
  // Between groups, MPICH 4.0 and Intel MPI deliver a persistent one's first result only.
  if (like_mpich_4() && c.inter && c.form == Form::persistent) c.form = Form::nonblocking;
  const int members = ranks(c.comm);
  const int total = count * members * (c.inter ? peers(c.comm) : 1);
  Random random(c.step.shared.next());
  Numbers shares;
  int own = 0;
  for (int member = 0, left = total; member < members; ++member) {
    const int share = evenly ? total / members : member == members - 1 ? left : random.between(0, left);
    shares.push_back(share);
    left -= share;
    if (member == rank(c.comm)) own = share;
  }

  const bool in_place = c.draw_in_place();
  const Operands x(c, o, in_place, total, own);
  // In place, MPI may leave anything after this rank's share.
  const void* defined = in_place ? nullptr : x.in;
  if (evenly) {
    RUN_COLLECTIVE(c, defined, Reduce_scatter_block, reduce_scatter_block, x.out, x.in, own, o.type, o.op,
                   c.comm);
  } else {
    RUN_COLLECTIVE(c, defined, Reduce_scatter, reduce_scatter, x.out, x.in, shares, o.type, o.op, c.comm);
  }
  if (in_place) c.step.trial.refill(x.in, {total - own, own * extent_of(o.type), o.type});
}

void combine_data(Step& step) {
  const Communicator comm = step.draw_communicator(true);
  CollectiveCall c(step, comm);
  const int call = step.shared.below(c.inter ? 4 : 6);
  const bool scatters = call == 2 || call == 3;
  const Operation operation(step, c.payload, !scatters || can_reduce_scatter_in_order(), c.inter);
  const int count = c.payload.count;
  switch (call) {
    case 0: return reduce(c, operation, count);
    case 1: return allreduce(c, operation, count);
    case 2: return reduce_scatter(c, operation, count, true);
    case 3: return reduce_scatter(c, operation, count, false);
    case 4: return scan(c, operation, count);
    default: return exscan(c, operation, count);
  }
}

const Family reductions_family("reductions", 5, combine_data);

}  // namespace
}  // namespace mpimedic::test
