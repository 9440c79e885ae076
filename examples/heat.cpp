// The 2D heat equation on a periodic plate, one tile per rank, on the GPU. It is written for a GPU-aware MPI:
// the halo exchange passes device pointers, rows as they are and columns as a strided datatype.
//
//   mpiexec -n RANKS heat [--managed]
//
// --managed uses managed memory, which any MPI can read. The exit status is 0 if every cell equals a serial
// computation on the host, bit for bit.
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <string_view>
#include <utility>
#include <vector>

#include "gpu.hpp"
#include "heat_kernel.hpp"

namespace {

constexpr int kColumns = 131;
constexpr int kRows = 97;
constexpr int kSteps = 40;
constexpr double kRate = 0.2;

// Rough everywhere, so that any wrong halo cell changes the answer.
double initial_temperature(int x, int y) { return (x * 37 + y * 101 + x * y) % 256; }

std::vector<double> solve_serially() {
  std::vector<double> now(std::size_t{kColumns} * kRows);
  std::vector<double> next(now.size());
  const auto at = [](int x, int y) { return (y + kRows) % kRows * kColumns + (x + kColumns) % kColumns; };
  for (int y = 0; y < kRows; ++y) {
    for (int x = 0; x < kColumns; ++x) now[at(x, y)] = initial_temperature(x, y);
  }
  for (int step = 0; step < kSteps; ++step) {
    for (int y = 0; y < kRows; ++y) {
      for (int x = 0; x < kColumns; ++x) {
        const double centre = now[at(x, y)];
        const double sum = now[at(x - 1, y)] + now[at(x + 1, y)] + now[at(x, y - 1)] + now[at(x, y + 1)];
        next[at(x, y)] = std::fma(kRate, std::fma(centre, -4.0, sum), centre);
      }
    }
    now.swap(next);
  }
  return now;
}

// This rank's part of the plate. Its cells run from (0, 0); the halo is at -1, `columns` and `rows`.
struct Tile {
  MPI_Comm plate;
  int first_x, first_y, columns, rows;
  int west, east, north, south;

  int pitch() const { return columns + 2; }
  int at(int x, int y) const { return (y + 1) * pitch() + x + 1; }
  std::size_t size() const { return at(columns, rows) + 1; }
};

Tile make_tile(int rank, int ranks) {
  int parts[2] = {0, 0};
  int periodic[2] = {1, 1};
  int place[2];
  MPI_Dims_create(ranks, 2, parts);
  if (parts[0] > kColumns || parts[1] > kRows) throw std::runtime_error("too many ranks for the plate");
  Tile tile{};
  MPI_Cart_create(MPI_COMM_WORLD, 2, parts, periodic, 0, &tile.plate);
  MPI_Cart_coords(tile.plate, rank, 2, place);
  MPI_Cart_shift(tile.plate, 0, 1, &tile.west, &tile.east);
  MPI_Cart_shift(tile.plate, 1, 1, &tile.north, &tile.south);
  tile.first_x = kColumns * place[0] / parts[0];
  tile.first_y = kRows * place[1] / parts[1];
  tile.columns = kColumns * (place[0] + 1) / parts[0] - tile.first_x;
  tile.rows = kRows * (place[1] + 1) / parts[1] - tile.first_y;
  return tile;
}

void exchange_halo(const Tile& tile, MPI_Datatype column, double* cells) {
  enum Direction { westwards, eastwards, northwards, southwards };
  const auto at = [&](int x, int y) { return cells + tile.at(x, y); };
  const int columns = tile.columns;
  const int rows = tile.rows;
  MPI_Request requests[8];
  MPI_Status statuses[8];
  MPI_Irecv(at(columns, 0), 1, column, tile.east, westwards, tile.plate, &requests[0]);
  MPI_Irecv(at(-1, 0), 1, column, tile.west, eastwards, tile.plate, &requests[1]);
  MPI_Irecv(at(0, rows), columns, MPI_DOUBLE, tile.south, northwards, tile.plate, &requests[2]);
  MPI_Irecv(at(0, -1), columns, MPI_DOUBLE, tile.north, southwards, tile.plate, &requests[3]);
  MPI_Isend(at(0, 0), 1, column, tile.west, westwards, tile.plate, &requests[4]);
  MPI_Isend(at(columns - 1, 0), 1, column, tile.east, eastwards, tile.plate, &requests[5]);
  MPI_Isend(at(0, 0), columns, MPI_DOUBLE, tile.north, northwards, tile.plate, &requests[6]);
  MPI_Isend(at(0, rows - 1), columns, MPI_DOUBLE, tile.south, southwards, tile.plate, &requests[7]);
  MPI_Waitall(8, requests, statuses);
}

std::vector<double> solve_on_gpu(const Gpu& gpu, const Tile& tile, bool managed) {
  std::vector<double> initial(tile.size());
  for (int y = 0; y < tile.rows; ++y) {
    for (int x = 0; x < tile.columns; ++x)
      initial[tile.at(x, y)] = initial_temperature(tile.first_x + x, tile.first_y + y);
  }
  double* now = gpu.upload(initial, managed);
  double* next = gpu.upload(initial, managed);
  void* kernel = gpu.load_kernel(kHeatPtx, "heat_step");
  MPI_Datatype column;
  MPI_Type_vector(tile.rows, 1, tile.pitch(), MPI_DOUBLE, &column);
  MPI_Type_commit(&column);

  for (int step = 0; step < kSteps; ++step) {
    exchange_halo(tile, column, now);
    gpu.launch(kernel, tile.columns, tile.rows, now, next, tile.columns, tile.rows, kRate);
    gpu.wait();  // MPI knows nothing of streams
    std::swap(now, next);
  }

  std::vector<double> result = gpu.download(now, tile.size());
  MPI_Type_free(&column);
  gpu.free(now);
  gpu.free(next);
  return result;
}

int count_wrong_cells(const Tile& tile, const std::vector<double>& cells) {
  const std::vector<double> expected = solve_serially();
  int wrong = 0;
  for (int y = 0; y < tile.rows; ++y) {
    for (int x = 0; x < tile.columns; ++x) {
      if (cells[tile.at(x, y)] != expected[(tile.first_y + y) * kColumns + tile.first_x + x]) ++wrong;
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, tile.plate);
  return wrong;
}

int rank_on_node() {
  MPI_Comm node;
  int rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &rank);
  MPI_Comm_free(&node);
  return rank;
}

bool solve_and_check(bool managed) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const Gpu gpu(rank_on_node());
  Tile tile = make_tile(rank, ranks);
  if (rank == 0) {
    std::printf("heat: %d x %d cells, %d steps, %d ranks, %s memory on %s\n", kColumns, kRows, kSteps, ranks,
                managed ? "managed" : "device", gpu.name().c_str());
    std::fflush(stdout);
  }
  const int wrong = count_wrong_cells(tile, solve_on_gpu(gpu, tile, managed));
  if (rank == 0 && wrong == 0) std::puts("heat: OK, every cell equals the serial answer");
  if (rank == 0 && wrong != 0) std::printf("heat: WRONG, %d cells differ from the serial answer\n", wrong);
  MPI_Comm_free(&tile.plate);
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) {
  const bool managed = argc == 2 && std::string_view(argv[1]) == "--managed";
  if (argc > 1 && !managed) {
    std::fputs("usage: heat [--managed]\n", stderr);
    return 2;
  }
  MPI_Init(&argc, &argv);
  bool right = false;
  try {
    right = solve_and_check(managed);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "heat: %s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
  return right ? 0 : 1;
}
