// The guard's lines on standard error, in the form of record/format.hpp. No stdio stream, no allocation.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "record/events.hpp"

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

// Under `run`: keeps a copy of the keeper's standard error, since programs and scripts often point theirs at
// a file of their own.
void keep_way_to_run();
// That copy while it is intact, and otherwise standard error. Safe in a signal handler.
int record_descriptor();
// Under `test`: a new descriptor of the file that takes the records instead. Else -1. As safe.
int open_record_file();

// The rank that records name, or -1.
int own_rank();
record::LaunchId own_launch();
// That of the `run` which reads this process's records, or null.
const char* run_id();

void write_line(const record::OutputLine& line);

// A record in any case.
template <class Event>
void write_record_as(const char* id, const Event& event) {
  write_line({id, own_rank(), own_launch(), event});
}

// A record under `run`, and otherwise the text alone.
template <class Event>
void write_record(const Event& event) {
  if (const char* id = run_id()) return write_record_as(id, event);
  write_line({own_rank(), record::text_of(event)});
}

inline void write_note(std::string_view text) { write_record(event::Note{text}); }

// Before this process aborts or dies, so that its records are not lost.
void wait_until_output_is_read();

}  // namespace mpimedic::guard
