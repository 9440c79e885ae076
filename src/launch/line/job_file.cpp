#include "launch/line/job_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::string_view file_blanks = " \t";

// Each is looked for in all of the job's output.
constexpr std::size_t most_labels = 1000;

// What the launchers can read. Past these Open MPI and Hydra cut a line in two without a word.
constexpr std::size_t longest_app_file_line = 1022;
constexpr std::size_t longest_config_line = 16'382;
constexpr std::size_t largest_multi_prog_file = 60'000;

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(file_blanks), text.size()));
  return text.substr(0, text.find_last_not_of(file_blanks) + 1);
}

// Open MPI starts a comment anywhere. The versions of Hydra agree only at the start of a word.
std::size_t comment_start(std::string_view line, const Grammar& grammar) {
  if (grammar.reads_app_files) return std::min(line.find('#'), line.find("//"));
  return std::min(line.find(" #"), line.find("\t#"));
}

// Of "0,2-5".
std::optional<std::uint64_t> size_of_rank_list(std::string_view list) {
  std::uint64_t size = 0;
  for (const std::string_view range : split(list, ",")) {
    const std::vector<std::string_view> ends = split(range, "-");
    const auto first = parse_number<std::uint32_t>(without_blanks(ends.front()));
    const auto last = parse_number<std::uint32_t>(without_blanks(ends.back()));
    if (!first || !last || *last < *first) return std::nullopt;
    size += std::uint64_t{*last} - *first + 1;
  }
  return size;
}

}  // namespace

JobFile JobFile::read(const Grammar& grammar, Role kind, const std::string& path) {
  const auto unreadable = [&](std::string_view reason) {
    return Failure(
        fmt::format("cannot read '{}', from which {} takes the job: {}", path, grammar.name, reason));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw unreadable(std::strerror(errno));
  std::string text;
  std::array<char, 65536> block;
  for (ssize_t got = 0; (got = ::read(file.get(), block.data(), block.size())) != 0;) {
    if (got < 0) throw unreadable(std::strerror(errno));
    const std::string_view bytes(block.data(), got);
    if (bytes.find('\0') != std::string_view::npos)
      throw unreadable("it is not plain text; save it as UTF-8");
    text += bytes;
    if (text.size() > most_bytes) throw unreadable(fmt::format("it is larger than {} MiB", most_bytes >> 20));
  }
  return {grammar, kind, path, text};
}

JobFile::JobFile(const Grammar& grammar, Role kind, std::string name, std::string_view text)
    : grammar_(&grammar), kind_(kind), name_(std::move(name)) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const bool has_continuations =
      kind == Role::multi_prog || (kind == Role::line_file && !grammar.reads_app_files);
  const char line_end = contains(text, "\n") ? '\n' : '\r';
  bool continues = false;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find(line_end));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    while (line.ends_with('\r')) line.remove_suffix(1);
    if (!continues && without_blanks(line).starts_with('#')) continue;
    if (kind == Role::line_file) line = line.substr(0, comment_start(line, grammar));
    if (!continues && without_blanks(line).empty()) continue;

    if (number > most_lines) refuse(fmt::format("it has more than {} lines", most_lines));
    if (!continues) lines_.push_back({number, ""});
    if (lines_.back().text.size() + line.size() > longest_line)
      refuse(fmt::format("this line is longer than {} MiB", longest_line >> 20), lines_.back().number);
    continues = has_continuations && line.ends_with('\\');
    lines_.back().text += line.substr(0, line.size() - (continues ? 1 : 0));
  }
  read_lines();
}

void JobFile::read_lines() {
  std::size_t programs = 0;
  for (Line& line : lines_) {
    read_line(line);
    programs += line.programs.size();
    if (programs > most_lines) refuse(fmt::format("it has more than {} programs", most_lines));
  }
}

void JobFile::read_line(Line& line) {
  const std::string_view text = line.text;
  if (kind_ == Role::line_file) {
    read_command_line(line);
  } else if (kind_ == Role::resource_file) {
    read_resource_line(line);
  } else if (kind_ == Role::multi_prog) {
    const std::size_t end = text.find_first_of(file_blanks, text.find_first_not_of(file_blanks));
    add_ranks(size_of_rank_list(text.substr(0, end)));
    add_program(line, end);
  } else {
    const std::size_t first = text.find(':');
    const auto count = parse_number<std::uint32_t>(without_blanks(text.substr(0, first)));
    if (!count || first == std::string_view::npos)
      refuse("this line does not have the form COUNT : RESERVATION : PROGRAM", line.number);
    add_ranks(count);
    add_program(line, text.find(':', first + 1));
  }
}

// No launcher knows quotes here, and Open MPI does not know tabs.
void JobFile::read_command_line(Line& line) {
  std::ranges::replace(line.text, '\t', ' ');
  Command words{std::string(grammar_->name)};
  std::vector<std::size_t> offsets{0};
  for (const std::string_view word : split(line.text, file_blanks)) {
    if (word.empty()) continue;
    words.emplace_back(word);
    offsets.push_back(word.data() - line.text.data());
  }
  Grammar grammar = *grammar_;
  grammar.has_one_part = grammar.reads_app_files;
  LaunchLine parsed;
  try {
    parsed = parse_launch_line(grammar, words);
  } catch (const Failure& failure) {
    const std::string_view text = failure.what();
    refuse(text.substr(0, text.rfind("; ")), line.number);
  }
  if (!parsed.job_files.empty()) refuse("this line names another job file", line.number);
  if (!parsed.spectrum.empty()) refuse("-gpu and -disable_gpu_hooks belong on the command line", line.number);
  if (!parsed.taken_over.empty()) refuse("--path would act on mpimedic, and not on the program", line.number);

  for (const ProgramWord& program : parsed.programs)
    line.programs.push_back({offsets[program.index], program.search});
  if (!parsed.programs.empty()) add_ranks(parsed.ranks);
  for (const std::string& label : parsed.labels) {
    if (std::ranges::find(output_.labels, label) == output_.labels.end()) output_.labels.push_back(label);
    if (output_.labels.size() > most_labels) refuse(fmt::format("it has more than {} labels", most_labels));
  }
  output_.merges_output |= parsed.merges_output;
  if (!parsed.errors_diverted_by.empty()) output_.errors_diverted_by = parsed.errors_diverted_by;
}

// "app 0: PROGRAM ...", "rank: 0-3: { ... } : app 0", "2 : { ... }" for each host, or a setting.
void JobFile::read_resource_line(Line& line) {
  const std::vector<std::string_view> fields = split(line.text, ":");
  const std::string_view key = without_blanks(fields.front());
  if (key.starts_with("app") && parse_number<std::uint32_t>(without_blanks(key.substr(3)))) {
    add_program(line, line.text.find(':'));
  } else if (key == "rank" && fields.size() > 1) {
    add_ranks(size_of_rank_list(fields[1]));
  } else if (contains(line.text, "{")) {
    add_ranks(std::nullopt);
  }
}

void JobFile::add_program(Line& line, std::size_t after) const {
  const std::size_t start =
      after == std::string::npos ? after : line.text.find_first_not_of(file_blanks, after + 1);
  if (start == std::string::npos) refuse("no program is named here", line.number);
  line.programs.push_back({start, {"", grammar_->searches_here}});
}

void JobFile::add_ranks(std::optional<std::uint64_t> ranks) {
  ranks_ += ranks.value_or(0);
  ranks_are_known_ &= ranks.has_value();
}

std::optional<std::uint64_t> JobFile::ranks() const {
  return ranks_are_known_ && ranks_ > 0 ? std::optional(ranks_) : std::nullopt;
}

void JobFile::tell_output(LaunchLine& line) const {
  line.labels.insert(line.labels.end(), output_.labels.begin(), output_.labels.end());
  line.merges_output |= output_.merges_output;
  if (line.errors_diverted_by.empty()) line.errors_diverted_by = output_.errors_diverted_by;
}

// Only Slurm's file has an escape.
std::string JobFile::spelt(const std::string& word) const {
  const bool escapes = kind_ == Role::multi_prog;
  if (word.find_first_of(escapes ? "\n" : " \t\n\r#") != std::string::npos ||
      (grammar_->reads_app_files && contains(word, "//"))) {
    refuse(fmt::format("'{}' cannot be written as one word in such a file", word));
  }
  std::string text;
  for (const char byte : word) {
    if (escapes && contains(" \t\r\\'%", {&byte, 1})) text += '\\';
    text += byte;
  }
  return text;
}

std::string JobFile::with_step(const std::function<Command(const ProgramSearch&)>& step) const {
  const std::size_t longest = grammar_->reads_app_files ? longest_app_file_line : longest_config_line;
  std::string text;
  for (const Line& line : lines_) {
    const std::size_t line_start = text.size();
    std::size_t copied = 0;
    for (const Program& program : line.programs) {
      text.append(line.text, copied, program.offset - copied);
      copied = program.offset;
      for (const std::string& word : step(program.search)) text += spelt(word) + ' ';
    }
    text.append(line.text, copied);
    if (text.size() - line_start > longest && line.text.size() <= longest) {
      refuse(fmt::format("with mpimedic's words the line would be longer than the {} bytes that {} reads",
                         longest, grammar_->name),
             line.number);
    }
    text += '\n';
    if (kind_ == Role::multi_prog && text.size() > largest_multi_prog_file) {
      refuse(fmt::format("with mpimedic's words it would be larger than the {} bytes that srun reads",
                         largest_multi_prog_file));
    }
  }
  return text;
}

void JobFile::refuse(std::string_view reason, std::size_t line_number) const {
  throw Failure(
      fmt::format("{}{}: {}; put `mpimedic exec` before each program in that file yourself, and start the "
                  "launcher directly",
                  name_, line_number > 0 ? fmt::format(":{}", line_number) : "", reason));
}

}  // namespace mpimedic::launch
