#include "mpi/support/trial.hpp"

#include <stdexcept>
#include <utility>

#include "mpi/support/world.hpp"

namespace mpimedic::test {

Trial::Trial(Placement placement, std::uint64_t seed)
    : placement_(std::move(placement)), random_(Random(seed).branch(rank())) {}

Buffer& Trial::add_buffer(Span span) {
  const Place place = placement_(static_cast<int>(buffers_.size()));
  return buffers_.emplace_back(place.memory, span, place.device);
}

void* Trial::input(const std::vector<Field>& fields) {
  const Span span = span_of(fields);
  Buffer& buffer = add_buffer(span);
  buffer.write(data_bytes(span.upper - span.lower, random_.next()), span.lower);
  buffer.make_read_only();
  return buffer.data();
}

void* Trial::output(const std::vector<Field>& fields) { return add_buffer(span_of(fields)).data(); }

void* Trial::in_out(const std::vector<Field>& fields) {
  Buffer& buffer = add_buffer(span_of(fields));
  for (const Field& field : fields) fill(buffer, field, random_.next());
  return buffer.data();
}

void Trial::refill(const void* address, const Field& field) {
  fill(buffer_at(address), field, random_.next());
}

std::size_t Trial::number_of(const void* address) const {
  for (std::size_t number = 0; number < buffers_.size(); ++number) {
    if (buffers_[number].data() == address) return number;
  }
  throw std::logic_error("no buffer of this trial has that address");
}

Buffer& Trial::buffer_at(const void* address) { return buffers_[number_of(address)]; }

void Trial::note(const std::string& text) { observations_.push_back({text, {}}); }

void Trial::note(const std::string& name, long long value) { note(name + " " + std::to_string(value)); }

void Trial::note(const MPI_Status& status, MPI_Datatype type) {
  int count = 0;
  int bytes = 0;
  int cancelled = 0;
  MPI_Get_count(&status, type, &count);
  // Not MPI_Get_elements: MPICH divides by zero there if a struct has an empty member.
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  MPI_Test_cancelled(&status, &cancelled);
  note("status: source " + std::to_string(status.MPI_SOURCE) + ", tag " + std::to_string(status.MPI_TAG) +
       ", count " + std::to_string(count) + ", bytes " + std::to_string(bytes) +
       (cancelled != 0 ? ", cancelled" : ""));
}

void Trial::look_at(const void* address) { note_image(address, buffer_at(address).image()); }

void Trial::note_image(const void* address, Bytes image) {
  const std::size_t number = number_of(address);
  observations_.push_back({"buffer " + std::to_string(number), std::move(image), buffers_[number].origin()});
}

std::string Trial::finish() {
  for (std::size_t number = 0; number < buffers_.size(); ++number) {
    look_at(buffers_[number].data());
    const std::string fault = buffers_[number].needless_write();
    if (!fault.empty()) return "buffer " + std::to_string(number) + ": " + fault;
  }
  return {};
}

}  // namespace mpimedic::test
