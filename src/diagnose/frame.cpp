#include "diagnose/frame.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

// What stands between a pair of brackets becomes "...". Those of operators are no pair.
std::string without_insides(std::string_view name, char opening, char closing) {
  std::string result;
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const std::string_view before = name.substr(0, i);
    const bool is_operator = before.ends_with("operator") || before.ends_with("operator<") ||
                             before.ends_with("operator>") || before.ends_with("operator(") ||
                             before.ends_with('-') || before.ends_with("operator<=");
    const bool closes = name[i] == closing && !is_operator && depth > 0;
    if (closes) --depth;
    if (closes && depth == 0 && name[i - 1] != opening) result += "...";
    if (depth == 0) result += name[i];
    if (name[i] == opening && !is_operator) ++depth;
  }
  return depth == 0 ? result : result + "...";
}

std::string text_with(const Frame& frame, std::string_view file) {
  const std::string function = short_name(frame.function);
  const std::string_view object = record::file_name(frame.object);
  if (!file.empty()) {
    const std::string place = fmt::format("{}:{}", file, frame.line);
    return function.empty() ? place : fmt::format("{} ({})", place, function);
  }
  if (object.empty()) return function.empty() ? "an address outside any program or library" : function;
  return function.empty() ? fmt::format("{}+{:#x}", object, frame.offset)
                          : fmt::format("{} ({})", function, object);
}

}  // namespace

std::string short_name(std::string_view function) {
  constexpr std::size_t longest = 60;
  std::string name(function);
  if (name.size() <= longest) return name;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(anonymous, at)) != std::string::npos;)
    name.erase(at, anonymous.size());
  name = without_insides(name, '(', ')');
  return name.size() <= longest ? name : without_insides(name, '<', '>');
}

std::string Frame::text() const { return text_with(*this, file); }

std::string Frame::short_text() const { return text_with(*this, record::file_name(file)); }

bool Frame::is_in_installed_source() const {
  if (!interpreted && !file.empty())
    return file.starts_with("/usr/include/") || record::contains(file, "/include/c++/");
  const std::string& path = interpreted ? file : object;
  return path.starts_with("<frozen ") || record::contains(path, "/lib/python3") ||
         record::contains(path, "/lib64/python3") || record::contains(path, "/site-packages/");
}

const Frame* program_frame(std::span<const Frame> innermost_first) {
  const auto is_program = [](const Frame& frame) { return frame.owner == Owner::program; };
  auto found = std::ranges::find_if(innermost_first, [&](const Frame& frame) {
    return is_program(frame) && !frame.is_in_installed_source();
  });
  if (found == innermost_first.end()) found = std::ranges::find_if(innermost_first, is_program);
  return found != innermost_first.end() ? &*found : nullptr;
}

std::string mpi_call_named(std::string_view function) {
  // What is left of it on the stack after an exit handler has jumped there.
  if (function == "ompi_mpi_finalize") return "MPI_Finalize";
  take(function, "p");
  if (!starts_like(function, "mpi_")) return {};
  std::string call = lower_case(take_while(function, is_word));
  while (call.ends_with('_')) call.pop_back();
  for (const std::string_view suffix : {"_f08ts", "_f08", "_c"}) {
    if (call.ends_with(suffix)) call.resize(call.size() - suffix.size());
  }
  const std::size_t capitals = std::min<std::size_t>(call.size(), 5);
  return upper_case(call.substr(0, capitals)) + call.substr(capitals);
}

}  // namespace mpimedic::diagnose
