// Completes a set of requests with any of MPI's completion calls.
#pragma once

#include <mpi.h>

#include <vector>

#include "mpi/support/trial.hpp"

namespace mpimedic::test {

enum class Completion {
  wait,
  test,
  waitall,
  testall,
  waitany,
  testany,
  waitsome,
  testsome,
  get_status,
  get_status_all,
  get_status_any,
  get_status_some,
};
enum class Statuses { wanted, ignored };

// Those that this MPI has.
std::vector<Completion> completion_calls();
const char* name_of(Completion call);

class Requests {
 public:
  explicit Requests(Trial& trial) : trial_(trial) {}
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  // Frees the persistent ones.
  ~Requests();

  // `output` is the trial's buffer that the request writes, if any. Only a receive's status means anything.
  void add(MPI_Request request, const void* output = nullptr);
  void add_receive(MPI_Request request, const void* output, MPI_Datatype type);
  void shuffle(Random& random);
  // All must be persistent.
  void start();

  // Each output is looked at the moment that its request is reported. The trial learns of them in the order
  // of the requests, since the order of completion is a matter of luck.
  void complete(Completion call, Statuses statuses);

 private:
  struct Entry {
    const void* output;
    MPI_Datatype receive_type;
  };

  Trial& trial_;
  std::vector<MPI_Request> handles_;
  std::vector<Entry> entries_;
};

}  // namespace mpimedic::test
