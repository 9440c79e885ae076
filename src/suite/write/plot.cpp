#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "suite/write/html.hpp"

namespace mpimedic::suite {
namespace {

constexpr double plot_left = 64, plot_right = 950, plot_top = 34, plot_bottom = 290;
constexpr double shortest_seconds = 0.001;

bool has_time(const TestResult* cell) {
  return cell != nullptr && cell->verdict != Verdict::not_run && cell->verdict != Verdict::skipped;
}

double exponent_of(double seconds) { return std::log10(std::max(seconds, shortest_seconds)); }

// The shapes differ too, for readers who cannot tell the colours apart.
std::string mark(Mode mode, bool failed, double x, double y, double size, std::string_view title) {
  const std::string shape =
      mode == Mode::host     ? fmt::format("m-{0} 0a{0} {0} 0 1 0 {1} 0a{0} {0} 0 1 0 -{1} 0", size, 2 * size)
      : mode == Mode::native ? fmt::format("m-{0} -{0}h{1}v{1}h-{1}z", size, 2 * size)
                             : fmt::format("m0 -{0}l{0} {1}h-{1}z", size, 2 * size);
  return fmt::format("<path class=\"mark {}{}\" d=\"M{:.1f} {:.1f}{}\"><title>{}</title></path>\n",
                     name_of(mode), failed ? " hollow" : "", x, y, shape, escaped(title));
}

std::string legend_of(const Comparison& comparison) {
  std::string svg;
  double x = plot_left + 6;
  for (const ModeResult& mode : comparison.modes) {
    svg += mark(mode.mode, false, x, 14, 5, name_of(mode.mode));
    svg += fmt::format("<text x=\"{}\" y=\"18\">{}</text>\n", x + 12, name_of(mode.mode));
    x += 90;
  }
  return svg + fmt::format("<text x=\"{}\" y=\"18\">hollow: failed</text>\n", x);
}

}  // namespace

std::string plot_of_times(const Comparison& comparison) {
  std::vector<std::pair<double, const Row*>> columns;
  double least = HUGE_VAL;
  for (const Row& row : comparison.rows) {
    double slowest = -HUGE_VAL;
    for (const TestResult* cell : row.cells) {
      if (!has_time(cell)) continue;
      slowest = std::max(slowest, exponent_of(cell->seconds));
      least = std::min(least, exponent_of(cell->seconds));
    }
    if (std::isfinite(slowest)) columns.emplace_back(slowest, &row);
  }
  if (columns.empty()) return "";
  std::ranges::stable_sort(columns, {}, [](const auto& column) { return -column.first; });

  const int lowest = static_cast<int>(std::floor(least));
  const int highest = std::max(lowest + 1, static_cast<int>(std::ceil(columns.front().first)));
  const auto y_of = [&](double exponent) {
    return plot_bottom - (plot_bottom - plot_top) * (exponent - lowest) / (highest - lowest);
  };
  std::string svg =
      "<svg viewBox=\"0 0 960 320\" role=\"img\" aria-label=\"Time of each test in each mode\">\n";
  svg += legend_of(comparison);
  for (int exponent = lowest; exponent <= highest; ++exponent) {
    svg += fmt::format(
        "<path class=\"grid\" d=\"M{0} {1:.1f}H{2}\"/><text class=\"tick\" x=\"{3}\" y=\"{4:.1f}\">{5:g} "
        "s</text>\n",
        plot_left, y_of(exponent), plot_right, plot_left - 8, y_of(exponent) + 4, std::pow(10.0, exponent));
  }
  const double step = (plot_right - plot_left) / static_cast<double>(columns.size());
  const double size = step > 12 ? 4.5 : 2;
  const double spread = std::min(step / 4, 10.0);
  const double middle = static_cast<double>(comparison.modes.size() - 1) / 2;
  double x = plot_left + step / 2;
  for (const auto& [slowest, row] : columns) {
    for (std::size_t column = 0; column < row->cells.size(); ++column) {
      const TestResult* cell = row->cells[column];
      if (!has_time(cell)) continue;
      const Mode mode = comparison.modes[column].mode;
      svg += mark(mode, is_failure(cell->verdict), x + spread * (static_cast<double>(column) - middle),
                  y_of(exponent_of(cell->seconds)), size,
                  fmt::format("{}: {:.2f} s in {}", row->label, cell->seconds, name_of(mode)));
    }
    x += step;
  }
  return svg +
         fmt::format(
             "<text x=\"{}\" y=\"312\">Tests, slowest first. Point at a mark for its name.</text></svg>\n",
             plot_left);
}

}  // namespace mpimedic::suite
