#include "diagnose/rules/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "diagnose/ascii.hpp"
#include "diagnose/rules/setup.hpp"

namespace mpimedic::diagnose {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file = std::size_t{4} << 20;

[[noreturn]] void cannot_read(const fs::path& path, std::string_view reason) {
  throw RuleError(fmt::format("cannot read the rules in {}: {}", path.string(), reason));
}

RuleFile read_file(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string text;
  for (std::array<char, 65536> block{}; stream && text.size() <= largest_file;) {
    stream.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(stream.gcount()));
  }
  if (text.size() > largest_file) cannot_read(path, "a rule file may have 4 MiB at most");
  if (!stream.eof()) cannot_read(path, std::strerror(errno));
  return {path.string(), std::move(text)};
}

std::vector<fs::path> files_at(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    const std::string name = lower_case(entry.path().filename().string());
    if (name.ends_with(".toml") && !name.starts_with('.')) files.push_back(entry.path());
  }
  if (error) cannot_read(path, error.message());
  std::ranges::sort(files);
  return files;
}

std::vector<fs::path> site_locations(const std::vector<std::string>& given) {
  std::vector<fs::path> paths(given.begin(), given.end());
  const char* variable = std::getenv("MPIMEDIC_RULES");
  for (std::string_view list = variable != nullptr ? variable : ""; !list.empty(); take(list, ":")) {
    const std::string_view path = take_while(list, [](char c) { return c != ':'; });
    if (!path.empty()) paths.emplace_back(path);
  }
  std::error_code error;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  if (const fs::path own = prefix / "etc/mpimedic/rules.d"; !error && fs::exists(own, error)) {
    paths.push_back(own);
  }
  return paths;
}

}  // namespace

Rules Rules::load(const std::vector<std::string>& site_paths) {
  std::vector<RuleFile> files;
  std::set<fs::path> seen;  // a file named twice must not weigh twice
  for (const fs::path& location : site_locations(site_paths)) {
    for (const fs::path& path : files_at(location)) {
      std::error_code error;
      if (seen.insert(fs::canonical(path, error)).second || error) files.push_back(read_file(path));
    }
  }
  for (RuleFile& file : built_in_files()) files.push_back(std::move(file));
  return parse(files);
}

Rules Rules::parse(const std::vector<RuleFile>& files) {
  return Rules(std::make_shared<const RuleBook>(parse_rule_book(files)));
}

Setup Rules::setup_from(std::string_view text) const {
  std::string spaced;
  for (const char c : text) {
    if (!is_blank(c) || !spaced.ends_with(' ')) spaced += is_blank(c) ? ' ' : c;
  }
  return complete_setup(*book_, {}, [&spaced](const LineTest& test) -> std::optional<Captures> {
    if (std::optional<Pattern::Match> match = test.pattern.find(spaced)) return std::move(match->captures);
    return std::nullopt;
  });
}

Setup Rules::setup_named(std::string_view text) const {
  const auto letters = [](std::string_view name) {
    std::string result = lower_case(name);
    std::erase_if(result, [](char c) { return !is_letter(c); });
    return result;
  };
  // The version follows a separator, since "MVAPICH2" is a name.
  std::size_t end = 1;
  while (end < text.size() && (is_word(text[end - 1]) || !is_digit(text[end]))) ++end;
  std::string_view rest = text.substr(std::min(end, text.size()));
  const std::string version(take_while(rest, [](char c) { return is_digit(c) || c == '.'; }));
  const std::string wanted = letters(text.substr(0, end));
  std::string ids;
  for (const auto& [id, name] : book_->mpi_names) {
    if (wanted == letters(id) || wanted == letters(name)) return {id, version};
    ids += (ids.empty() ? "" : ", ") + id;
  }
  throw RuleError(fmt::format("unknown MPI '{}'; give one of {}, and perhaps a version", text, ids));
}

std::string Rules::describe(const Setup& setup) const {
  std::string text;
  if (const auto mpi = book_->mpi_names.find(setup.mpi); mpi != book_->mpi_names.end()) {
    text = mpi->second + (setup.version.empty() ? "" : ' ' + setup.version);
  }
  if (const auto found = book_->scheduler_names.find(setup.scheduler);
      found != book_->scheduler_names.end()) {
    text += (text.empty() ? "" : " under ") + found->second;
  }
  return text;
}

std::string Rules::summary(std::string_view cause) const {
  const auto found = book_->causes.find(cause);
  return found == book_->causes.end() ? "" : found->second.summary;
}

std::string Rules::confirm(std::string_view cause, const Setup& setup) const {
  const auto found = book_->causes.find(cause);
  return found == book_->causes.end() ? "" : for_gpu(found->second.confirm, setup);
}

}  // namespace mpimedic::diagnose
