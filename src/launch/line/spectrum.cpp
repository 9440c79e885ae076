#include "launch/line/spectrum.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "launch/line/job_file.hpp"
#include "launch/line/launch_line.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

// Build systems often leave the quotes in a value.
constexpr std::string_view around_flags = " \t\n\"'";

std::string_view spelling_of(SpectrumFlag flag) {
  return flag == SpectrumFlag::gpu ? "-gpu" : "-disable_gpu_hooks";
}

SpectrumFlag opposite_of(SpectrumFlag flag) {
  return flag == SpectrumFlag::gpu ? SpectrumFlag::disable_gpu_hooks : SpectrumFlag::gpu;
}

// The last word of `text` that is this flag, with one dash or two. Empty if there is none.
std::string_view find_flag(std::string_view text, SpectrumFlag flag) {
  std::string_view found;
  for (const std::string_view word : split(text, around_flags)) {
    if (word.substr(word.starts_with("--") ? 1 : 0) == spelling_of(flag)) found = word;
  }
  return found;
}

bool has_flag(const Command& command, const LaunchLine& line, SpectrumFlag flag) {
  return std::ranges::any_of(
      line.spectrum, [&](const OptionValue& value) { return !find_flag(value.in(command), flag).empty(); });
}

bool switches_spectrum_off(const Command& command, const LaunchLine& line) {
  if (line.spectrum.empty()) return false;
  const auto words = split(line.spectrum.back().in(command), around_flags);
  std::string joined;
  for (const std::string_view word : words) joined += word;
  return is_listed(joined, "off none");
}

// `wanted` goes where the other flag was, or else in front.
std::string merged_value(std::string value, SpectrumFlag wanted) {
  for (std::string_view other; !(other = find_flag(value, opposite_of(wanted))).empty();) {
    const std::size_t start = other.data() - value.data();
    value.replace(start, other.size(), find_flag(value, wanted).empty() ? spelling_of(wanted) : "");
  }
  if (!find_flag(value, wanted).empty()) return value;
  const std::size_t start = value.starts_with('"') || value.starts_with('\'') ? 1 : 0;
  const bool has_more = value.find_first_not_of(around_flags) != std::string::npos;
  return value.insert(start, fmt::format("{}{}", spelling_of(wanted), has_more ? " " : ""));
}

std::optional<std::uint64_t> ranks_of_job(const Command& command, const Grammar& grammar,
                                          const LaunchLine& line) {
  if (line.job_files.size() != 1) return line.ranks;
  // A pipe can be read only once.
  const std::string path(line.job_files.front().in(command));
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  return JobFile::read(grammar, line.job_files.front().role, path).ranks();
}

}  // namespace

Command with_spectrum_flags(const Command& command, const Grammar& grammar, SpectrumFlag wanted) {
  if (wanted == SpectrumFlag::none || !is_spectrum(grammar)) return command;
  const LaunchLine line = parse_launch_line(grammar, command);
  if (switches_spectrum_off(command, line)) return command;

  // Every -M gets it, so it does not matter whether the launcher joins them or keeps the last.
  Command result = command;
  for (const OptionValue& value : line.spectrum) {
    result[value.index].replace(value.offset, std::string::npos,
                                merged_value(std::string(value.in(command)), wanted));
  }
  if (line.spectrum.empty()) {
    result.emplace(result.begin() + 1, spelling_of(wanted));
    if (&grammar != &spectrum_mpirun) result.emplace(result.begin() + 1, "-M");
  }
  return result;
}

SpectrumChoice choose_spectrum_flag(const Command& command, const Grammar& grammar, record::GpuMode mode,
                                    bool allow_gpu) {
  const LaunchLine line = parse_launch_line(grammar, command);
  if (line.programs.empty() && line.job_files.empty()) return {};
  SpectrumFlag flag = SpectrumFlag::none;
  if (record::stages(mode) || ranks_of_job(command, grammar, line) == 1) {
    flag = SpectrumFlag::disable_gpu_hooks;
  } else if (mode == record::GpuMode::native && allow_gpu) {
    flag = SpectrumFlag::gpu;
  }
  if (flag == SpectrumFlag::none || !has_flag(command, line, opposite_of(flag))) return {flag};

  const bool mode_needs_it = flag == SpectrumFlag::gpu || mode == record::GpuMode::stage;
  if (!mode_needs_it && !has_flag(command, line, flag)) return {};
  return {flag, fmt::format("Spectrum MPI gets {} in the place of your {}, since the GPU mode is {}",
                            spelling_of(flag), spelling_of(opposite_of(flag)), record::name_of(mode))};
}

}  // namespace mpimedic::launch
