// Partitioned messages round the ring. A partition is read when it is marked ready, not before, and is on the
// device as soon as MPI_Parrived says so.
#include "mpi/differential/step.hpp"

#if HAVE_MPI_4_CALLS
namespace mpimedic::test {
namespace {

struct Partitions {
  Field at(int partition) const { return {count, extent_of(type) * count * partition, type}; }

  int number;
  int count;
  MPI_Datatype type;
  void* data = nullptr;
};

void fill_and_mark_ready(Step& step, const Partitions& out, MPI_Request request) {
  std::vector<int> order = step.own.permutation(out.number);
  const int way = step.own.below(3);
  for (const int partition : order) {
    step.trial.refill(out.data, out.at(partition));
    if (way == 0) MPI_Pready(partition, request);
  }
  if (way == 1) MPI_Pready_list(out.number, order.data(), request);
  if (way == 2) MPI_Pready_range(0, out.number - 1, request);
}

// Others may or may not have arrived, so only this partition is looked at.
void await_partition(Step& step, const Partitions& in, int partition, MPI_Request request) {
  for (int arrived = 0; arrived == 0;) MPI_Parrived(request, partition, &arrived);
  const Buffer& buffer = step.trial.buffer_at(in.data);
  const Field field = in.at(partition);
  Bytes packed(static_cast<std::size_t>(field.count) * size_of(field.type));
  int position = 0;
  MPI_Pack(buffer.image().data() + buffer.origin() + field.offset, field.count, field.type, packed.data(),
           static_cast<int>(packed.size()), &position, MPI_COMM_SELF);
  step.trial.note("partition with hash " + std::to_string(hash_of(packed)));
}

void send_in_parts(Step& step) {
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  const Payload payload = draw_payload(step.shared);
  const int number = step.shared.pick({1, 2, 4, 6});
  const int count = payload.count / number + 1;
  // Open MPI's Parrived says yes too early if the receiver has fewer partitions than the sender.
  const int merged = number % 2 == 0 && step.shared.one_in(3) && !is_open_mpi() ? 2 : 1;
  step.describe("partitions=" + std::to_string(number) + "/" + std::to_string(merged));
  // Open MPI finds a partition by the size of its type, not by its extent.
  const Type dense = contiguous(payload.leaves, MPI_INT);
  const auto layout = [&] { return is_open_mpi() ? MPI_Datatype{dense} : step.layout_for(payload); };
  Partitions out{number, count, layout()};
  Partitions in{number / merged, count * merged, layout()};
  out.data = step.trial.input(number * count, out.type);
  in.data = step.trial.output(number * count, in.type);

  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Psend_init(out.data, out.number, out.count, out.type, next_rank(), 0, comm, MPI_INFO_NULL, &send);
  MPI_Precv_init(in.data, in.number, in.count, in.type, previous_rank(), 0, comm, MPI_INFO_NULL, &receive);
  Requests requests(step.trial);
  requests.add(send);
  requests.add(receive, in.data);
  for (int round = 0; round < 2; ++round) {
    requests.start();
    fill_and_mark_ready(step, out, send);
    if (step.own.one_in(2)) await_partition(step, in, step.own.below(in.number), receive);
    step.complete(requests, RequestKinds::of_mpi_4);
  }
}

const Family partitioned_family("partitioned", 1, send_in_parts);

}  // namespace
}  // namespace mpimedic::test
#endif
