// What the families of collectives share: one call, made in a random one of its forms.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "mpi/differential/step.hpp"

#if HAVE_MPI_4_CALLS
#define CALL_PERSISTENT(...) CALL_EITHER(__VA_ARGS__)
#else
#define CALL_PERSISTENT(...) MPI_ERR_OTHER
#endif

// Makes the call and completes it. `output` is the buffer to look at then, if any.
#define RUN_COLLECTIVE(call, output, Name, name, ...)                                             \
  (call).run(#Name, output, [&](MPI_Request* request) {                                           \
    if ((call).form == Form::blocking) return CALL_EITHER((call).large, MPI_##Name, __VA_ARGS__); \
    if ((call).form == Form::nonblocking)                                                         \
      return CALL_EITHER((call).large, MPI_I##name, __VA_ARGS__, request);                        \
    return CALL_PERSISTENT((call).large, MPI_##Name##_init, __VA_ARGS__, MPI_INFO_NULL, request); \
  })

namespace mpimedic::test {

// Counts or displacements, in whichever width the call wants.
class Numbers {
 public:
  void push_back(int number) {
    ints_.push_back(number);
    longs_.push_back(number);
    long_longs_.push_back(number);
  }

  // Never null, which some MPIs refuse even for an empty array.
  Numbers() {
    ints_.reserve(1);
    longs_.reserve(1);
    long_longs_.reserve(1);
  }

  operator const int*() const { return ints_.data(); }
  operator const long*() const { return longs_.data(); }
  operator const long long*() const { return long_longs_.data(); }

 private:
  std::vector<int> ints_;
  std::vector<long> longs_;
  std::vector<long long> long_longs_;
};

// One block per peer, in random order and with gaps.
struct Blocks {
  Numbers counts;
  Numbers displacements;                  // in elements for a `v` call, in bytes for a `w` call
  MPI_Datatype type = MPI_DATATYPE_NULL;  // for a `v` call
  std::vector<MPI_Datatype> types;
  std::vector<Field> fields;
};

struct Root {
  bool is_here;
  int argument;
};

enum class Form { blocking, nonblocking, persistent };

class CollectiveCall {
 public:
  CollectiveCall(Step& step, MPI_Comm comm);

  // The same on both ends of a transfer. It is zero now and then.
  int count_between(int first, int second) const;
  Blocks v_blocks(int peers, const std::function<int(int)>& count_of);
  Blocks w_blocks(int peers, const std::function<int(int)>& count_of);

  // As the trial's, but filled anew for each start of a persistent call. `own` is the part that holds data.
  void* input(const std::vector<Field>& fields);
  void* in_place(const std::vector<Field>& fields, const std::vector<Field>& own);
  void* output(const std::vector<Field>& fields) { return step.trial.output(fields); }

  Root draw_root();
  bool draw_in_place();

  void run(const char* name, const void* output, const std::function<int(MPI_Request*)>& issue);

  Step& step;
  MPI_Comm comm;
  bool inter = false;
  Form form;
  bool large;
  Payload payload;

 private:
  Random counts_;
  std::vector<std::pair<const void*, Field>> inputs_;
};

}  // namespace mpimedic::test
