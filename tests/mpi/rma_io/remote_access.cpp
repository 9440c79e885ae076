#include "mpi/rma_io/remote_access.hpp"

#include <array>

#include "mpi/support/world.hpp"

namespace mpimedic::test {
namespace {

struct OriginBuffers {
  void* origin = nullptr;
  void* result = nullptr;
  void* comparand = nullptr;
};

Bytes value_to_swap(const RemoteAccess& access) { return data_bytes(size_of(access.target_type), 0); }

OriginBuffers buffers_for(Trial& trial, const RemoteAccess& access) {
  OriginBuffers buffers;
  if (access.verb != Verb::get && access.op != MPI_NO_OP) {
    buffers.origin = trial.input(access.count, access.origin_type);
  }
  if (access.verb != Verb::put && access.verb != Verb::accumulate) {
    buffers.result = trial.output(access.count, access.result_type);
  }
  if (access.verb == Verb::compare_and_swap) {
    buffers.comparand = trial.input(1, access.origin_type);
    if (access.matches) trial.buffer_at(buffers.comparand).write(value_to_swap(access));
  }
  return buffers;
}

// Returns the request, if the call has one.
MPI_Request issue(const RemoteAccess& a, const OriginBuffers& buffers, MPI_Aint place, Sync sync,
                  MPI_Win window) {
  const int target = a.to_nobody ? MPI_PROC_NULL : next_rank();
  const bool with_request = a.with_request && is_passive(sync);
  MPI_Request request = MPI_REQUEST_NULL;
#define ORIGIN buffers.origin, a.count, a.origin_type
#define RESULT buffers.result, a.count, a.result_type
#define TARGET target, place, a.count, a.target_type
#define ISSUE(plain, requesting, ...)                                            \
  with_request ? CALL_EITHER(a.large, requesting, __VA_ARGS__, window, &request) \
               : CALL_EITHER(a.large, plain, __VA_ARGS__, window)
  switch (a.verb) {
    case Verb::put: ISSUE(MPI_Put, MPI_Rput, ORIGIN, TARGET); break;
    case Verb::get: ISSUE(MPI_Get, MPI_Rget, RESULT, TARGET); break;
    case Verb::accumulate: ISSUE(MPI_Accumulate, MPI_Raccumulate, ORIGIN, TARGET, a.op); break;
    case Verb::get_accumulate:
      ISSUE(MPI_Get_accumulate, MPI_Rget_accumulate, ORIGIN, RESULT, TARGET, a.op);
      break;
    case Verb::fetch_and_op:
      MPI_Fetch_and_op(buffers.origin, buffers.result, a.target_type, target, place, a.op, window);
      break;
    case Verb::compare_and_swap:
      MPI_Compare_and_swap(buffers.origin, buffers.comparand, buffers.result, a.target_type, target, place,
                           window);
  }
#undef ISSUE
#undef TARGET
#undef RESULT
#undef ORIGIN
  return request;
}

// Reuses the buffers at once. That shows if an origin is read too late, or a result delivered twice.
void take_back(Trial& trial, const RemoteAccess& access, const OriginBuffers& buffers) {
  if (buffers.origin != nullptr) trial.refill(buffers.origin, {access.count, 0, access.origin_type});
  if (buffers.result == nullptr) return;
  trial.look_at(buffers.result);
  trial.refill(buffers.result, {access.count, 0, access.result_type});
}

// `places` has a field of the window for each access.
void run_accesses(Trial& trial, const Epoch& epoch, const Field* places, MPI_Win window) {
  const std::vector<RemoteAccess>& accesses = epoch.accesses;
  std::vector<OriginBuffers> buffers;
  std::vector<bool> has_request;
  const auto take_back_those = [&](bool with_request) {
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      if (has_request[i] == with_request) take_back(trial, accesses[i], buffers[i]);
    }
  };
  const auto issue_all = [&] {
    Requests requests(trial);
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      buffers.push_back(buffers_for(trial, accesses[i]));
      MPI_Request request = issue(accesses[i], buffers[i], places[i].offset, epoch.sync, window);
      has_request.push_back(request != MPI_REQUEST_NULL);
      if (has_request[i]) requests.add(request, buffers[i].result);
    }
    requests.complete(epoch.completion, Statuses::ignored);
    take_back_those(true);
  };
  run_epoch(epoch.sync, window, issue_all, [&] { take_back_those(false); });
}

// One field for each access, with gaps between. The first is a single byte that marks the window's start.
std::vector<Field> lay_out_window(const std::vector<Epoch>& epochs) {
  constexpr MPI_Aint alignment = 16;
  std::vector<Field> fields{{1, 0, MPI_BYTE}};
  MPI_Aint end = 1;
  for (const Epoch& epoch : epochs) {
    for (const RemoteAccess& access : epoch.accesses) {
      const Span span = span_of({access.count, 0, access.target_type});
      const MPI_Aint offset = (end - std::min<MPI_Aint>(span.lower, 0) + alignment) & -alignment;
      fields.push_back({access.count, offset, access.target_type});
      end = offset + std::max<MPI_Aint>(span.upper, 0);
    }
  }
  fields.push_back({1, end, MPI_BYTE});
  return fields;
}

}  // namespace

const char* name_of(Verb verb) {
  constexpr std::array names{
      "Put", "Get", "Accumulate", "Get_accumulate", "Fetch_and_op", "Compare_and_swap"};
  return names.at(static_cast<std::size_t>(verb));
}

void run_epochs(Trial& trial, WindowMemory memory, const std::vector<Epoch>& epochs) {
  Trial on_host([](int) { return Trial::Place{Memory::host}; }, 1);
  Trial& owner = memory == WindowMemory::host ? on_host : trial;
  const std::vector<Field> fields = lay_out_window(epochs);
  Buffer& exposed = owner.buffer_at(owner.output(fields));
  const Window window(exposed.data(), span_of(fields).upper);

  const Field* places = &fields[1];
  for (const Epoch& epoch : epochs) {
    for (std::size_t i = 0; i < epoch.accesses.size(); ++i) {
      const RemoteAccess& access = epoch.accesses[i];
      if (access.verb == Verb::compare_and_swap) {
        exposed.write(value_to_swap(access), places[i].offset);
      } else if (access.verb != Verb::put) {
        owner.refill(exposed.data(), places[i]);
      }
    }
    run_accesses(trial, epoch, places, window);
    if (memory == WindowMemory::of_the_trial) trial.look_at(exposed.data());
    trial.note(std::string("window after ") + name_of(epoch.sync) + " " +
               std::to_string(hash_of(exposed.image())));
    places += epoch.accesses.size();
  }
}

}  // namespace mpimedic::test
