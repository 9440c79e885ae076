// Unpacks gzip, xz, zstd, bzip2 and lz4 as a stream.
#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

namespace mpimedic::cli {

// Says why the rest cannot be read.
class BadData : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// By the first eight bytes.
bool is_packed(std::string_view start);

// `start` is the first block of the data. `more` gives each further one, and an empty one at the end. Throws
// BadData, after delivering the text that came before.
void unpack(std::string_view start, const std::function<std::string_view()>& more,
            const std::function<void(std::string_view)>& deliver);

}  // namespace mpimedic::cli
