// Parallel HDF5 hands an application's buffer to MPI-IO untouched, as long as it converts no types.
#include <hdf5.h>

#include <array>

#include "mpi/rma_io/file.hpp"
#include "mpi/support/harness.hpp"

namespace mpimedic::test {
namespace {

// Owns one of HDF5's objects.
class Id {
 public:
  explicit Id(hid_t id) : id_(id) {
    if (id_ < 0) abort_job("HDF5 cannot make an object");
  }
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;
  ~Id() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// A grid of ints, of which each rank holds some columns inside a halo.
constexpr hsize_t rows = 9;
constexpr hsize_t columns = 11;
constexpr std::array own_shape{rows, columns};
constexpr std::array shape_with_halo{rows + 2, columns + 2};
constexpr std::size_t row_size = columns * sizeof(int);
constexpr std::size_t size_with_halo = shape_with_halo[0] * shape_with_halo[1] * sizeof(int);

Bytes row_of(int owner, hsize_t row) { return data_bytes(row_size, owner * rows + row); }

void store_own_rows(Buffer& buffer) {
  for (hsize_t row = 0; row < rows; ++row) {
    const auto offset = static_cast<std::ptrdiff_t>(((row + 1) * shape_with_halo[1] + 1) * sizeof(int));
    buffer.write(row_of(rank(), row), offset);
  }
}

Bytes whole_grid() {
  Bytes grid;
  for (hsize_t row = 0; row < rows; ++row) {
    for (int owner = 0; owner < ranks(); ++owner)
      std::ranges::copy(row_of(owner, row), std::back_inserter(grid));
  }
  return grid;
}

void select_own_shape(hid_t space, std::array<hsize_t, 2> start) {
  H5Sselect_hyperslab(space, H5S_SELECT_SET, start.data(), nullptr, own_shape.data(), nullptr);
}

void expect_checkpoint_and_restart(H5FD_mpio_xfer_t mode) {
  const ScratchFile scratch;
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  const Id transfer(H5Pcreate(H5P_DATASET_XFER));
  H5Pset_dxpl_mpio(transfer, mode);
  const std::array grid_shape{rows, columns * ranks()};
  const Id in_file(H5Screate_simple(2, grid_shape.data(), nullptr));
  const Id in_memory(H5Screate_simple(2, shape_with_halo.data(), nullptr));
  select_own_shape(in_file, {0, columns * rank()});
  select_own_shape(in_memory, {1, 1});

  Buffer saved(Memory::device, size_with_halo);
  store_own_rows(saved);
  {
    const Id file(H5Fcreate(scratch.path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
    const Id grid(H5Dcreate2(file, "grid", H5T_NATIVE_INT, in_file, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    ASSERT_GE(H5Dwrite(grid, H5T_NATIVE_INT, in_memory, in_file, transfer, saved.data()), 0);
    H5D_mpio_actual_io_mode_t actual_mode{};
    H5Pget_mpio_actual_io_mode(transfer, &actual_mode);
    EXPECT_EQ(actual_mode != H5D_MPIO_NO_COLLECTIVE, mode == H5FD_MPIO_COLLECTIVE);
  }

  const Id file(H5Fopen(scratch.path().c_str(), H5F_ACC_RDONLY, access));
  const Id grid(H5Dopen2(file, "grid", H5P_DEFAULT));
  const Buffer everything(Memory::host, whole_grid().size());
  ASSERT_GE(H5Dread(grid, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, everything.data()), 0);
  EXPECT_TRUE(holds(everything, whole_grid()));

  const Buffer restored(Memory::device, size_with_halo);
  ASSERT_GE(H5Dread(grid, H5T_NATIVE_INT, in_memory, in_file, transfer, restored.data()), 0);
  EXPECT_EQ(difference(restored.image(), saved.image(), restored.origin()), "");
  EXPECT_EQ(restored.needless_write(), "");
}

TEST(Hdf5, WritesAndReadsCollectively) { expect_checkpoint_and_restart(H5FD_MPIO_COLLECTIVE); }
TEST(Hdf5, WritesAndReadsIndependently) { expect_checkpoint_and_restart(H5FD_MPIO_INDEPENDENT); }

}  // namespace
}  // namespace mpimedic::test
