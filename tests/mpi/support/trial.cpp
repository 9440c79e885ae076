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
  int elements = 0;
  int cancelled = 0;
  MPI_Get_count(&status, type, &count);
  if (size_of(type) != 0) MPI_Get_elements(&status, type, &elements);
  MPI_Test_cancelled(&status, &cancelled);
  note("status: source " + std::to_string(status.MPI_SOURCE) + ", tag " + std::to_string(status.MPI_TAG) +
       ", count " + std::to_string(count) + ", elements " + std::to_string(elements) +
       (cancelled != 0 ? ", cancelled" : ""));
}

void Trial::record_buffer(std::size_t number) {
  const Buffer& buffer = buffers_[number];
  observations_.push_back({"buffer " + std::to_string(number), buffer.image(), buffer.origin()});
}

void Trial::look_at(const void* address) { record_buffer(number_of(address)); }

std::string Trial::finish() {
  for (std::size_t number = 0; number < buffers_.size(); ++number) {
    record_buffer(number);
    const std::string fault = buffers_[number].needless_write();
    if (!fault.empty()) return "buffer " + std::to_string(number) + ": " + fault;
  }
  return {};
}

}  // namespace mpimedic::test
