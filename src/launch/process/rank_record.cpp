#include "launch/process/rank_record.hpp"

#include <algorithm>

#include "launch/system/text.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

struct Sender {
  std::optional<int> rank{};
  record::LaunchId id{};
  MPIMEDIC_FIELDS(rank, id)
};

}  // namespace

std::string RankRecord::body() const {
  return std::string(event).append(" ").append(words).append(record::text_separator).append(text);
}

std::optional<RankRecord> parse_record(std::string_view body) {
  // A terminal between the rank and us turns the newline into CR LF.
  if (body.ends_with('\r')) body.remove_suffix(1);
  if (std::any_of(body.begin(), body.end(), [](unsigned char byte) { return byte < ' '; }))
    return std::nullopt;

  RankRecord record;
  if (const std::size_t separator = body.find(record::text_separator); separator != std::string_view::npos) {
    record.text = body.substr(separator + record::text_separator.size());
    body = body.substr(0, separator);
  }
  record.event = body.substr(0, body.find(' '));
  record.words = body.substr(std::min(record.event.size() + 1, body.size()));
  bool has_stray_word = false;
  record::for_each_piece(record.words, " ", [&](std::string_view word) {
    has_stray_word = has_stray_word || !contains(word, "=");
  });
  const auto sender = record::read_fields<Sender>(record.words);
  if (has_stray_word || !sender.rank) return std::nullopt;
  record.rank = *sender.rank;
  record.launch = sender.id.launch.value_or(0);
  record.is_child = sender.id.child.value_or(false);
  return record;
}

}  // namespace mpimedic::launch
