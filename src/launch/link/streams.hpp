// Puts each keeper's lines together from pieces that may come twice, late or never. Each line is given once,
// and in order.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "launch/link/datagram.hpp"

namespace mpimedic::launch {

// A keeper that gets no confirmation copies a record to standard error, after this word. So `run` knows it if
// it comes both ways.
struct CopyMark {
  static constexpr std::size_t longest = 36;

  std::uint64_t keeper = 0;
  std::uint64_t end = 0;  // of the line, in the keeper's stream

  // With the space after it.
  std::string text() const;
  // Takes it off the front, if it is there.
  static std::optional<CopyMark> take_from(std::string_view& text);
};

class Streams {
 public:
  // Gets a line without its newline.
  using Handler = std::function<void(std::string_view)>;

  // Returns how much of that keeper's stream has arrived.
  std::uint64_t add(const Datagram& datagram, const Handler& handler);

  // Whether the line is new. It then counts as given, and so does all before it.
  bool add_copy(const CopyMark& mark);

 private:
  struct Stream {
    std::uint64_t received = 0;
    std::string unfinished;
  };

  std::unordered_map<std::uint64_t, Stream> streams_;
};

}  // namespace mpimedic::launch
