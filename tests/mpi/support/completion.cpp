#include "mpi/support/completion.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#define HAVE_GET_STATUS_ALL (MPI_VERSION * 10 + MPI_SUBVERSION >= 41)

namespace mpimedic::test {
namespace {

// Makes one call, and returns the indices that it reports. Their statuses come in the same order.
std::vector<int> reported_by(Completion call, std::vector<MPI_Request>& requests, int first_open,
                             MPI_Status* statuses) {
  const int size = static_cast<int>(requests.size());
  MPI_Request* all = requests.data();
  MPI_Request* one = &requests[first_open];
  MPI_Status* status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses;
  std::vector<int> indices(size);
  std::iota(indices.begin(), indices.end(), 0);
  const bool takes_all =
      call == Completion::waitall || call == Completion::testall || call == Completion::get_status_all;
  if (!takes_all) indices[0] = first_open;
  int count = takes_all ? size : 1;
  int done = 1;
  switch (call) {
    case Completion::wait: MPI_Wait(one, status); break;
    case Completion::test: MPI_Test(one, &done, status); break;
    case Completion::waitall: MPI_Waitall(size, all, statuses); break;
    case Completion::testall: MPI_Testall(size, all, &done, statuses); break;
    case Completion::waitany: MPI_Waitany(size, all, indices.data(), status); break;
    case Completion::testany: MPI_Testany(size, all, indices.data(), &done, status); break;
    case Completion::waitsome: MPI_Waitsome(size, all, &count, indices.data(), statuses); break;
    case Completion::testsome: MPI_Testsome(size, all, &count, indices.data(), statuses); break;
#if HAVE_GET_STATUS_ALL
    case Completion::get_status_all: MPI_Request_get_status_all(size, all, &done, statuses); break;
    case Completion::get_status_any:
      MPI_Request_get_status_any(size, all, indices.data(), &done, status);
      break;
    case Completion::get_status_some:
      MPI_Request_get_status_some(size, all, &count, indices.data(), statuses);
      break;
#endif
    default: MPI_Request_get_status(*one, &done, status);
  }
  indices.resize(done != 0 ? count : 0);
  return indices;
}

}  // namespace

std::vector<Completion> completion_calls() {
  const Completion last = HAVE_GET_STATUS_ALL ? Completion::get_status_some : Completion::get_status;
  std::vector<Completion> calls;
  for (int call = 0; call <= static_cast<int>(last); ++call) calls.push_back(static_cast<Completion>(call));
  return calls;
}

const char* name_of(Completion call) {
  constexpr std::array names{"Wait",      "Test",         "Waitall",      "Testall",
                             "Waitany",   "Testany",      "Waitsome",     "Testsome",
                             "GetStatus", "GetStatusAll", "GetStatusAny", "GetStatusSome"};
  return names.at(static_cast<std::size_t>(call));
}

Requests::~Requests() {
  for (MPI_Request& handle : handles_) {
    if (handle != MPI_REQUEST_NULL) MPI_Request_free(&handle);
  }
}

void Requests::add(MPI_Request request, const void* output) {
  add_receive(request, output, MPI_DATATYPE_NULL);
}

void Requests::add_receive(MPI_Request request, const void* output, MPI_Datatype type) {
  handles_.push_back(request);
  entries_.push_back({output, type});
}

void Requests::shuffle(Random& random) {
  for (int i = 1; i < static_cast<int>(handles_.size()); ++i) {
    const int other = random.below(i + 1);
    std::swap(handles_[i], handles_[other]);
    std::swap(entries_[i], entries_[other]);
  }
}

void Requests::start() {
  if (handles_.size() == 1) {
    MPI_Start(handles_.data());
  } else if (!handles_.empty()) {
    MPI_Startall(static_cast<int>(handles_.size()), handles_.data());
  }
}

void Requests::complete(Completion call, Statuses statuses) {
  struct Report {
    MPI_Status status;
    Bytes image;
  };
  std::vector<Report> reports(handles_.size());
  std::vector<MPI_Status> scratch(handles_.size());
  std::vector<bool> open;
  open.reserve(handles_.size());
  for (MPI_Request handle : handles_) open.push_back(handle != MPI_REQUEST_NULL);

  for (auto first = open.begin(); (first = std::find(first, open.end(), true)) != open.end();) {
    const std::vector<int> indices =
        reported_by(call, handles_, static_cast<int>(first - open.begin()),
                    statuses == Statuses::wanted ? scratch.data() : MPI_STATUSES_IGNORE);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const int index = indices[i];
      open.at(index) = false;
      reports[index].status = scratch[i];
      if (const void* output = entries_[index].output)
        reports[index].image = trial_.buffer_at(output).image();
    }
    if (call < Completion::get_status) continue;
    for (const int index : indices) MPI_Wait(&handles_[index], MPI_STATUS_IGNORE);
  }

  for (std::size_t i = 0; i < reports.size(); ++i) {
    const auto [output, type] = entries_[i];
    if (type != MPI_DATATYPE_NULL && statuses == Statuses::wanted) trial_.note(reports[i].status, type);
    if (output != nullptr) trial_.note_image(output, std::move(reports[i].image));
  }
}

}  // namespace mpimedic::test
