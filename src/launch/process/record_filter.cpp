#include "launch/process/record_filter.hpp"

#include <algorithm>

#include "launch/line/line_label.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::size_t npos = std::string_view::npos;

// At most `most` bytes from the end of the last line.
std::string_view line_end(std::string_view text, std::size_t most) {
  text.remove_prefix(text.size() - std::min(text.size(), most));
  return text.substr(text.rfind('\n') + 1);
}

// The rest of a record that a launcher has cut comes later, and what ends this line is then the job's own.
// But srun ends a long line itself.
bool has_foreign_end(std::string_view body, std::size_t start_length) {
  constexpr std::size_t longest_of_srun = 1024;
  if (body.ends_with('\r')) body.remove_suffix(1);
  return start_length + body.size() != longest_of_srun && record::has_wrong_sum(body);
}

}  // namespace

std::string record_start(std::string_view run_id) { return std::string(record::marker).append(run_id) + ' '; }

RecordFilter::RecordFilter(Settings settings, Handler handler)
    : settings_(std::move(settings)), handler_(std::move(handler)), start_(record_start(settings_.run_id)) {}

void RecordFilter::feed(std::string_view bytes, std::string& output) {
  held_ += bytes;
  std::string_view rest = held_;
  inside_record_ = false;
  for (std::size_t start = 0; (start = rest.find(start_)) != npos;) {
    const std::size_t label = label_length(rest.substr(0, start));
    pass(rest.substr(0, start - label), output);
    rest.remove_prefix(start - label);

    // One more byte for the CR that a terminal adds.
    const std::size_t longest = label + CopyMark::longest + record::max_line + 1;
    const std::size_t body = label + start_.size();
    const std::size_t newline = rest.substr(0, longest).find('\n', body);
    inside_record_ = newline == npos && rest.size() < longest;
    if (inside_record_) break;

    // A launcher can cut a record in two. Its first piece is not one, but another may follow on that line.
    const std::string_view line = newline == npos ? "" : rest.substr(body, newline - body);
    std::string_view unmarked = line;
    const std::optional<CopyMark> mark = CopyMark::take_from(unmarked);
    const std::optional<RankRecord> record =
        line.find(start_) == npos ? parse_record(unmarked) : std::nullopt;
    const std::size_t taken = record ? newline + 1 : body;
    if (record && (!mark || !settings_.is_new || settings_.is_new(*mark))) insert(handler_(*record), output);
    if (!record || has_foreign_end(line, start_.size())) pass(rest.substr(0, taken), output);
    rest.remove_prefix(taken);
  }
  const std::size_t keep = inside_record_ ? rest.size() : guess_length(rest);
  pass(rest.substr(0, rest.size() - keep), output);
  held_.erase(0, held_.size() - keep);
}

bool RecordFilter::holds_a_label() const {
  return settings_.from_launcher && std::ranges::any_of(settings_.labels, [&](const std::string& pattern) {
           return match_label(pattern, held_).kind == LabelMatch::Kind::whole;
         });
}

void RecordFilter::release(std::string& output) {
  pass(held_, output);
  held_.clear();
  inside_record_ = false;
}

void RecordFilter::insert(std::string_view lines, std::string& output) {
  if (inside_line_ && !lines.empty()) output += '\n';
  output += lines;
  if (!lines.empty()) inside_line_ = lines.back() != '\n';
}

void RecordFilter::pass(std::string_view bytes, std::string& output) {
  if (bytes.empty()) return;
  output += bytes;
  passed_ += bytes.size();
  inside_line_ = bytes.back() != '\n';
  if (settings_.on_output) settings_.on_output(bytes);
}

// Hydra labels each piece that it reads, so a label can follow an unfinished line.
std::size_t RecordFilter::label_length(std::string_view before_record) const {
  for (std::string_view end = line_end(before_record, longest_label); !end.empty(); end.remove_prefix(1)) {
    const std::size_t start = before_record.size() - end.size();
    const bool starts_line = start == 0 ? !inside_line_ : before_record[start - 1] == '\n';
    for (const std::string& pattern : settings_.labels) {
      if (pattern.starts_with(label_anchor) && !starts_line) continue;
      if (match_label(pattern, end).length == end.size()) return end.size();
    }
  }
  return 0;
}

std::size_t RecordFilter::guess_length(std::string_view text) const {
  std::string_view end = line_end(text, longest_label + start_.size());
  while (!end.empty() && !may_become_record(end)) end.remove_prefix(1);
  return end.size();
}

bool RecordFilter::may_become_record(std::string_view text) const {
  return start_.starts_with(text) ||
         std::any_of(settings_.labels.begin(), settings_.labels.end(), [&](const std::string& pattern) {
           const LabelMatch match = match_label(pattern, text);
           return match.kind == LabelMatch::Kind::cut_short ||
                  (match.kind == LabelMatch::Kind::whole && start_.starts_with(text.substr(match.length)));
         });
}

}  // namespace mpimedic::launch
