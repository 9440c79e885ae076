// What a keeper and `run` send each other over UDP. Each datagram is encrypted and signed with the run's key.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mpimedic::launch {

using LinkKey = std::array<unsigned char, 32>;

LinkKey new_link_key();
std::uint64_t random_number();

// It is signed too, so that no datagram can be sent back to its author.
enum class Direction : std::uint8_t { to_run, to_keeper };

// A keeper's records form one stream of lines, and offsets count its bytes.
struct Datagram {
  // With all headers it fits the smallest packet that IPv6 allows, so it is never cut into fragments.
  static constexpr std::size_t most_payload = 1136;
  static constexpr std::size_t most_bytes = 1232;

  std::uint64_t keeper = 0;  // a random number
  std::uint64_t offset = 0;  // to `run`: of the payload. To a keeper: how much has arrived
  std::uint64_t oldest = 0;  // to `run`: the first byte that the keeper can still send
  std::uint64_t question =
      0;  // to `run`: the number of the last one heard. To a keeper: of the payload, or 0
  std::uint64_t answered = 0;  // to `run`: of the last one whose whole answer has arrived
  bool is_farewell = false;    // to `run`: the keeper ends
  std::string payload{};

  bool operator==(const Datagram&) const = default;
};

std::string seal(const Datagram& datagram, Direction direction, const LinkKey& key);
// Nothing unless just these bytes were sealed with this key, in this direction.
std::optional<Datagram> unseal(std::string_view bytes, Direction direction, const LinkKey& key);

}  // namespace mpimedic::launch
