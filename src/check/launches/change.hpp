// A change to the setup that `check` can try, and that a user can paste.
#pragma once

#include <string>
#include <vector>

namespace mpimedic::check {

struct Change {
  enum class Kind {
    set,
    unset,
    limit,            // raise one of record::probe::limits to the hard limit
    romio_hint,       // through the file that ROMIO_HINTS names
    spectrum_gpu,     // Spectrum's -gpu
    launcher_option,  // `value` is the whole word
    launcher,         // another one: `name` is its path, and the value the number of ranks
  };

  Kind kind;
  std::string name;
  std::string value{};

  bool operator==(const Change&) const = default;
};

using Changes = std::vector<Change>;

// For a POSIX shell. What belongs on the launcher's line is a comment.
std::string shell_line(const Change& change);

// For a sentence: "export A=1; unset B".
std::string changes_text(const Changes& changes);

}  // namespace mpimedic::check
