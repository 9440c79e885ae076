// Messages between random ranks in every send mode, received in every way and completed in any order.
#include <array>

#include "mpi/differential/step.hpp"

namespace mpimedic::test {
namespace {

enum class Mode { standard, synchronous, buffered, ready };
enum class Style { blocking, nonblocking, persistent };

struct Message {
  Payload payload;
  int peer;
  int tag;
  MPI_Comm comm;
  bool large;
};

Style draw_style(Step& step, const char* what, bool may_block) {
  const int style = step.own.between(may_block ? 0 : 1, 2);
  step.describe(std::array{"blocking-", "nonblocking-", "persistent-"}[style] + std::string(what));
  return static_cast<Style>(style);
}

#define SEND_IN_MODE(Name, name)                                                                 \
  if (style == Style::blocking) {                                                                \
    CALL_EITHER(m.large, MPI_##Name, data, count, type, m.peer, m.tag, m.comm);                  \
  } else if (style == Style::nonblocking) {                                                      \
    CALL_EITHER(m.large, MPI_I##name, data, count, type, m.peer, m.tag, m.comm, &request);       \
  } else {                                                                                       \
    CALL_EITHER(m.large, MPI_##Name##_init, data, count, type, m.peer, m.tag, m.comm, &request); \
  }

void send_message(Step& step, const Message& m, Mode mode, Requests& requests) {
  const Style style =
      draw_style(step, std::array{"send", "ssend", "bsend", "rsend"}[static_cast<int>(mode)], true);
  // Bare leaves may stop short, in the middle of one of the receiver's elements.
  const bool bare = m.payload.count > 0 && step.own.one_in(4);
  MPI_Datatype type = bare ? MPI_Datatype{m.payload.leaf.type} : step.layout_for(m.payload);
  const int count =
      bare ? m.payload.count * m.payload.leaves - step.own.below(m.payload.leaves) : m.payload.count;
  const void* data = step.trial.input(count, type);

  MPI_Request request = MPI_REQUEST_NULL;
  switch (mode) {
    case Mode::standard: SEND_IN_MODE(Send, send) break;
    case Mode::synchronous: SEND_IN_MODE(Ssend, ssend) break;
    case Mode::buffered: SEND_IN_MODE(Bsend, bsend) break;
    case Mode::ready: SEND_IN_MODE(Rsend, rsend) break;
  }
  if (style == Style::persistent) {
    step.trial.refill(data, {count, 0, type});
    MPI_Start(&request);
  }
  requests.add(request);
}

void receive_message(Step& step, const Message& m, bool may_block, Requests& requests) {
  const Style style = draw_style(step, "receive", may_block);
  MPI_Datatype type = step.layout_for(m.payload);
  const int count = m.payload.count + step.own.pick({0, 0, 1, 7});
  void* data = step.trial.output(count, type);
  // Tags are unique and each pair's messages are in order, so one wildcard leaves no doubt.
  const int wildcard = step.own.below(4);
  const int source = wildcard == 0 ? MPI_ANY_SOURCE : m.peer;
  const int tag = wildcard == 1 ? MPI_ANY_TAG : m.tag;

  MPI_Status status{};
  MPI_Request request = MPI_REQUEST_NULL;
  if (may_block && style != Style::persistent && step.own.one_in(3)) {
    step.describe("matched");
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Mprobe(source, tag, m.comm, &matched, &status);
    step.trial.note(status, type);
    style == Style::blocking ? CALL_EITHER(m.large, MPI_Mrecv, data, count, type, &matched, &status)
                             : CALL_EITHER(m.large, MPI_Imrecv, data, count, type, &matched, &request);
  } else if (style == Style::blocking) {
    CALL_EITHER(m.large, MPI_Recv, data, count, type, source, tag, m.comm, &status);
  } else if (style == Style::nonblocking) {
    CALL_EITHER(m.large, MPI_Irecv, data, count, type, source, tag, m.comm, &request);
  } else {
    CALL_EITHER(m.large, MPI_Recv_init, data, count, type, source, tag, m.comm, &request);
    MPI_Start(&request);
  }

  if (style == Style::blocking) {
    step.trial.note(status, type);
    step.trial.look_at(data);
  } else {
    requests.add_receive(request, data, type);
  }
}

// The rank under which a rank of the world is addressed in `comm`.
int address_in(MPI_Comm comm, int world_rank) {
  int inter = 0;
  MPI_Comm_test_inter(comm, &inter);
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  (inter != 0 ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
  int address = MPI_UNDEFINED;
  MPI_Group_translate_ranks(world, 1, &world_rank, group, &address);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  return address;
}

// All ranks go through one list of messages in order, so blocking calls cannot deadlock.
void exchange_messages(Step& step) {
  const Communicator comm = step.draw_communicator(true);
  const bool large = step.draw_large();
  const AttachedBuffer attached;
  Requests requests(step.trial);
  const int messages = step.shared.between(1, 6);
  for (int tag = 0; tag < messages; ++tag) {
    const int from = step.shared.below(ranks());
    const int to = step.shared.below(ranks());
    const auto mode = static_cast<Mode>(step.shared.below(4));
    // MPICH takes a buffered message of mixed basic types for a truncated one.
    const bool plain = mode == Mode::buffered && !is_open_mpi();
    const Payload payload = draw_payload(step.shared, plain ? Leaves::plain : Leaves::any);
    const bool receive_first = mode == Mode::ready || from == to;

    // Within one side of an intercommunicator there is no address.
    const int source = rank() == to ? address_in(comm, from) : MPI_UNDEFINED;
    const int destination = rank() == from ? address_in(comm, to) : MPI_UNDEFINED;
    if (source != MPI_UNDEFINED)
      receive_message(step, {payload, source, tag, comm, large}, !receive_first, requests);
    if (mode == Mode::ready) MPI_Barrier(MPI_COMM_WORLD);
    if (destination != MPI_UNDEFINED)
      send_message(step, {payload, destination, tag, comm, large}, mode, requests);
  }
  step.complete(requests);
}

const Family point_to_point_family("point_to_point", 6, exchange_messages);

}  // namespace
}  // namespace mpimedic::test
