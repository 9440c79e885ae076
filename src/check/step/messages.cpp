#include "check/step/messages.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "launch/process/record_filter.hpp"
#include "launch/rank/rank_output.hpp"
#include "record/format.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {

int Reporter::own_rank() { return launch::rank_from_launcher().value_or(0); }

// In pieces that no launcher cuts: srun's limit is 1 KiB, and the others read what a pipe holds.
void Reporter::send(const Message& message) const {
  constexpr std::size_t piece_bytes = 800;
  const std::string line = message.line();
  for (std::size_t at = 0; at < line.size(); at += piece_bytes) {
    const std::string text = line.substr(at, piece_bytes) + '$';
    const record::probe::Piece piece{.last = at + piece_bytes >= line.size(), .text = text};
    launch::write_last_words(record::OutputLine(run_id_, rank_, {}, piece).view());
  }
}

std::vector<Message> MessageReader::read() {
  std::array<char, 4096> block;
  const ssize_t got = TEMP_FAILURE_RETRY(::read(socket_, block.data(), block.size()));
  is_open_ = got > 0;
  if (is_open_) pending_.append(block.data(), got);
  std::vector<Message> messages;
  for (std::size_t end = 0; (end = pending_.find('\n')) != std::string::npos; pending_.erase(0, end + 1))
    messages.push_back(Message::parse(std::string_view(pending_).substr(0, end)));
  return messages;
}

std::optional<Message> Assembler::add(const launch::RankRecord& record) {
  if (record.is<record::event::Setup>()) return Message::parse(record.body());
  const auto piece = record.as<record::probe::Piece>();
  if (!piece || !piece->text.ends_with('$')) return std::nullopt;
  std::string& line = pieces_[record.rank].append(piece->text.substr(0, piece->text.size() - 1));
  return piece->last ? std::optional(Message::parse(std::exchange(line, {}))) : std::nullopt;
}

std::map<std::string, std::string> variables_in(const Message& place) {
  std::map<std::string, std::string> variables;
  for (const std::string& entry : place.all("variable")) {
    const auto [name, value] = record::assignment_in(entry);
    variables[std::string(name)] = value;
  }
  return variables;
}

}  // namespace mpimedic::check
