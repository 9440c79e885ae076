// One step of a random program, and the families of operations that steps are drawn from.
//
// A family is one file that defines a `const Family`. Its function must do the same on every run with the
// same random numbers, and show the trial nothing that MPI leaves undefined or to luck.
#pragma once

#include <mpi.h>

#include <map>
#include <string>
#include <vector>

#include "mpi/differential/payload.hpp"
#include "mpi/support/completion.hpp"
#include "mpi/support/random.hpp"
#include "mpi/support/trial.hpp"
#include "mpi/support/world.hpp"

namespace mpimedic::test {

// MPI 4 added persistent collectives and partitioned messages.
enum class RequestKinds { of_mpi_3, of_mpi_4 };

class Step {
 public:
  Step(int seed, int number);

  // Adds to the step's title, which a mismatch, a crash and a hang all name.
  void describe(const std::string& words);
  const std::string& title() const { return title_; }

  // This rank's own random layout for the payload. It lives as long as the step.
  MPI_Datatype layout_for(const Payload& payload);
  // From now on, ranks that ask for the same layouts in the same order get the same.
  void agree_on_layouts() { layout_choices_ = Random(shared.next()); }
  // Whether to use the `_c` form; all ranks agree.
  bool draw_large();
  // The world, the world in reverse, or, if allowed, an intercommunicator.
  Communicator draw_communicator(bool allow_inter);
  // In a random order, with a random call.
  void complete(Requests& requests, RequestKinds kinds = RequestKinds::of_mpi_3);

  Random shared;  // every rank must draw the same numbers from this one
  Random own;
  Trial trial;

 private:
  Trial::Place draw_place();

  Random placement_;
  Random layout_choices_;
  std::string title_;
  std::vector<Type> layouts_;
};

struct Family {
  // `weight` is how often it is drawn, relative to the others.
  Family(const char* name, int weight, void (*run)(Step&));

  static std::map<std::string, const Family*>& all();

  int weight;
  void (*run)(Step&);
};

}  // namespace mpimedic::test
