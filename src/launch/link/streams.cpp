#include "launch/link/streams.hpp"

#include <fmt/core.h>

#include "launch/system/text.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {

std::string CopyMark::text() const { return fmt::format("#{:x}:{:x} ", keeper, end); }

std::optional<CopyMark> CopyMark::take_from(std::string_view& text) {
  const std::size_t space = text.find(' ');
  if (!text.starts_with('#') || space == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> halves = split(text.substr(1, space - 1), ":");
  const auto keeper = parse_number<std::uint64_t>(halves.front(), 16);
  const auto end = parse_number<std::uint64_t>(halves.back(), 16);
  if (halves.size() != 2 || !keeper || !end) return std::nullopt;
  text.remove_prefix(space + 1);
  return CopyMark{*keeper, *end};
}

std::uint64_t Streams::add(const Datagram& datagram, const Handler& handler) {
  Stream& stream = streams_[datagram.keeper];
  if (datagram.offset > UINT64_MAX - datagram.payload.size()) return stream.received;
  if (datagram.oldest > stream.received) stream = {datagram.oldest, {}};
  if (datagram.offset > stream.received || stream.received - datagram.offset >= datagram.payload.size())
    return stream.received;

  std::string_view rest = std::string_view(datagram.payload).substr(stream.received - datagram.offset);
  stream.received += rest.size();
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1))
    handler(std::exchange(stream.unfinished, {}).append(rest.substr(0, end)));
  stream.unfinished += rest.substr(0, record::max_line - stream.unfinished.size());
  return stream.received;
}

bool Streams::add_copy(const CopyMark& mark) {
  Stream& stream = streams_[mark.keeper];
  if (mark.end <= stream.received) return false;
  stream = {mark.end, {}};
  return true;
}

}  // namespace mpimedic::launch
