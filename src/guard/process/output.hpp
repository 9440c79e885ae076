// The guard's lines, in the form of record/format.hpp: records go to the keeper, and text for people to
// standard error. No stdio stream, no allocation.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "record/events.hpp"
#include "record/keeper_socket.hpp"

namespace mpimedic::guard {

namespace event = record::event;

class Line {
 public:
  Line() = default;
  explicit Line(const char* format, ...) __attribute__((format(printf, 2, 3)));

  const char* c_str() const { return text_.data(); }
  operator std::string_view() const { return c_str(); }

 private:
  std::array<char, 1024> text_{};
};

// The rank in MPI_COMM_WORLD. Until it is set, the launcher's variables tell.
void set_rank(int rank);

// Under `test`: a new descriptor of the file that takes the records instead. Else -1. Safe in a signal
// handler.
int open_record_file();

// The rank that records name, or -1.
int own_rank();
record::LaunchId own_launch();
// That of the `run` which reads this process's records, or null.
const char* run_id();

// For a scope, this thread's records go to `inspect`.
class AnswerToInspector {
 public:
  explicit AnswerToInspector(const record::KeeperSocket& inspector);
  AnswerToInspector(const AnswerToInspector&) = delete;
  AnswerToInspector& operator=(const AnswerToInspector&) = delete;
  ~AnswerToInspector();
};

void write_line(const record::OutputLine& line);
inline void write_for_people(std::string_view text) { write_line({own_rank(), text}); }

// A record in any case.
template <class Event>
void write_record_as(const char* id, const Event& event) {
  write_line({id, own_rank(), own_launch(), event});
}

// A record under `run`, and otherwise the text alone.
template <class Event>
void write_record(const Event& event) {
  if (const char* id = run_id()) return write_record_as(id, event);
  write_for_people(record::text_of(event));
}

inline void write_note(std::string_view text) { write_record(event::Note{.text = text}); }

// Returns whether it has. It does not wait long for a `run` that is late.
bool wait_until_run_has_records();
// Before this process aborts or dies, so that neither its records nor its own last words are lost.
void wait_until_output_is_read();

}  // namespace mpimedic::guard
