// What one case of the GPU benchmark sends, and what must have arrived afterwards. All data are doubles.
#pragma once

#include <cmath>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

// A box of cells in a buffer.
struct Region {
  std::size_t first, width;
  std::size_t rows = 1, row_pitch = width;
  std::size_t slices = 1, slice_pitch = rows * row_pitch;

  std::size_t cells() const { return width * rows * slices; }
  std::size_t cell(std::size_t i) const {
    return first + i % width + i / width % rows * row_pitch + i / width / rows * slice_pitch;
  }
  Region packed_at(std::size_t start) const { return {start, width, rows, width, slices}; }
};

// Each rank sends `out` to the other, and receives into `in`.
struct Message {
  Region out, in;
};

enum class Pattern { ping_pong, allreduce, send_receive, halo };

struct Workload {
  Pattern pattern;
  std::size_t cells;  // of each buffer
  std::vector<Message> messages;
  std::size_t heat_edge = 0;  // if not 0, the solver's kernel follows the exchange

  bool in_place() const { return pattern == Pattern::halo; }
};

constexpr double kHeatRate = 0.2;

inline Workload whole_buffer(Pattern pattern, std::size_t cells) {
  return {pattern, cells, {{{0, cells}, {0, cells}}}};
}

inline Workload strided_face(std::size_t edge) {
  const Region face{0, 1, edge * edge, edge};
  return {Pattern::send_receive, edge * edge * edge, {{face, face}}};
}

// A square with 4 neighbours or a cube with 26, inside one layer of halo cells. The other rank is every
// neighbour.
inline Workload halo(std::size_t edge, bool cube) {
  const std::size_t pitch = edge + 2;
  // Along one axis a message goes down, nowhere, or up.
  const std::size_t length[] = {1, edge, 1}, from[] = {1, 1, edge}, to[] = {edge + 1, 1, 0};
  Workload work{Pattern::halo, pitch * pitch * (cube ? pitch : 1), {}};
  for (int direction = 0; direction < 27; ++direction) {
    const int x = direction % 3, y = direction / 3 % 3, z = direction / 9;
    if (cube ? direction == 13 : z != 1 || (x == 1) == (y == 1)) continue;
    const auto region = [&](const std::size_t* start) {
      const std::size_t first = start[x] + pitch * (start[y] + (cube ? pitch * start[z] : 0));
      return Region{first, length[x], length[y], pitch, cube ? length[z] : 1, pitch * pitch};
    };
    work.messages.push_back({region(from), region(to)});
  }
  return work;
}

// KIND:SIZE, where the size is in bytes or is the length of an edge.
inline Workload workload_named(const std::string& name) {
  const std::size_t colon = name.find(':');
  const std::string kind = name.substr(0, colon);
  const std::size_t size = colon == std::string::npos ? 0 : std::stoul(name.substr(colon + 1));
  if (size > 0 && size % sizeof(double) == 0) {
    if (kind == "one-way") return whole_buffer(Pattern::ping_pong, size / sizeof(double));
    if (kind == "allreduce") return whole_buffer(Pattern::allreduce, size / sizeof(double));
    if (kind == "face") return strided_face(size);
    if (kind == "halo") return halo(size, true);
    if (kind == "heat") {
      Workload work = halo(size, false);
      work.heat_edge = size;
      return work;
    }
  }
  throw std::runtime_error("no such case: " + name);
}

// Whole numbers, so that sums are exact. No two cells, ranks or rounds have the same.
inline double initial_value(std::size_t cell, int rank, int round) {
  return static_cast<double>(cell * 16 + 1) + rank * 8 + round;
}

// A buffer before a round. One that is not sent holds negative numbers.
inline std::vector<double> initial_cells(const Workload& work, int rank, int round, bool sent) {
  std::vector<double> cells(work.cells);
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = (sent ? 1 : -1) * initial_value(i, rank, round);
  return cells;
}

// All of the receiving buffer after a step, so that a write between the messages' cells shows too.
inline std::vector<double> expected_cells(const Workload& work, int rank, int peer, int round) {
  std::vector<double> cells = initial_cells(work, rank, round, work.in_place());
  for (const Message& message : work.messages) {
    for (std::size_t i = 0; i < message.in.cells(); ++i) {
      const std::size_t from = message.out.cell(i);
      const bool adds = work.pattern == Pattern::allreduce && peer != rank;
      cells[message.in.cell(i)] =
          initial_value(from, peer, round) + (adds ? initial_value(from, rank, round) : 0);
    }
  }
  return cells;
}

// What the solver's kernel makes of `now`, in a buffer that held `next`.
inline std::vector<double> after_heat_step(const std::vector<double>& now, std::vector<double> next,
                                           std::size_t edge) {
  const std::size_t pitch = edge + 2;
  const Region inside{pitch + 1, edge, edge, pitch};
  for (std::size_t i = 0; i < inside.cells(); ++i) {
    const std::size_t at = inside.cell(i);
    const double sum = now[at - 1] + now[at + 1] + now[at - pitch] + now[at + pitch];
    next[at] = std::fma(kHeatRate, std::fma(now[at], -4.0, sum), now[at]);
  }
  return next;
}

}  // namespace bench
