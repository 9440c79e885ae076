// One run of a piece of MPI code: it hands out the buffers, and records all that the code can observe.
// Two trials of the same code must record the same, whatever memory they hand out.
#pragma once

#include <mpi.h>

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "mpi/support/buffer.hpp"
#include "mpi/support/datatype.hpp"
#include "mpi/support/random.hpp"

namespace mpimedic::test {

class Trial {
 public:
  struct Place {
    Memory memory;
    int device = 0;
  };
  // Where the buffer with this number goes.
  using Placement = std::function<Place(int)>;

  struct Observation {
    std::string text;
    Bytes image;  // of a buffer, if the text names one
    std::ptrdiff_t origin = 0;
  };

  explicit Trial(Placement placement, std::uint64_t seed = 0);

  // Each returns the address for MPI. An output is blank, an input holds data all over and must not be
  // written, and an in_out holds data at its fields' places only.
  void* input(int count, MPI_Datatype type) { return input({{count, 0, type}}); }
  void* output(int count, MPI_Datatype type) { return output({{count, 0, type}}); }
  void* in_out(int count, MPI_Datatype type) { return in_out({{count, 0, type}}); }
  void* input(const std::vector<Field>& fields);
  void* output(const std::vector<Field>& fields);
  void* in_out(const std::vector<Field>& fields);

  // Puts new data there: for the next start of a request, or over what MPI leaves undefined.
  void refill(const void* address, const Field& field);
  Buffer& buffer_at(const void* address);

  void note(const std::string& text);
  void note(const std::string& name, long long value);
  // Of a receive of this type.
  void note(const MPI_Status& status, MPI_Datatype type);
  // Records the whole buffer as it is now.
  void look_at(const void* address);
  // Records it as it was.
  void note_image(const void* address, Bytes image);
  // Records every buffer, and says whether any suffered a needless write.
  [[nodiscard]] std::string finish();

  const std::vector<Observation>& observations() const { return observations_; }

 private:
  Buffer& add_buffer(Span span);
  std::size_t number_of(const void* address) const;

  Placement placement_;
  Random random_;
  std::deque<Buffer> buffers_;
  std::vector<Observation> observations_;
};

}  // namespace mpimedic::test
