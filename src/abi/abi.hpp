// The three MPI ABIs as constant data. Tests compare every value with the real mpi.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace mpimedic::abi {

// Every 64-bit Linux passes an int, a handle and a pointer alike, in one register or stack slot. So one
// wrapper serves all ABIs: it takes words, and only their low half counts where the argument is an int.
using Word = std::intptr_t;
static_assert(sizeof(Word) == 8, "mpimedic needs a 64-bit system");

// A communicator, datatype, request and so on, with an int handle sign-extended.
using Handle = Word;

template <class Value>
struct Predefined {
  Value comm_world, comm_self, comm_null, datatype_null, request_null, message_no_proc, no_op, info_null,
      errors_return;
  Value byte_type, packed_type, int_type;
  // The pair types that hold padding, and the type of their first member.
  Value short_int, long_int, double_int, long_double_int;
  Value short_type, long_type, double_type, long_double_type;
  Value float_type, sum, max, min, prod, land, band, lor, bor, lxor, bxor, maxloc, minloc;
};

// A predefined handle is a number, or the address of an object in the library.
struct HandleSource {
  constexpr HandleSource(std::uint32_t number) : value(static_cast<std::int32_t>(number)) {}
  constexpr HandleSource(const char* object) : symbol(object) {}

  Handle value = 0;
  const char* symbol = nullptr;
};

struct ErrorClasses {
  int buffer, count, truncate, other, in_status, pending, no_mem, unsupported_operation;
};

// The three *_integer combiners come from MPI-1 Fortran calls.
struct Combiners {
  int named, dup, contiguous, vector, hvector_integer, hvector, indexed, hindexed_integer, hindexed,
      indexed_block, hindexed_block, struct_integer, structure, subarray, darray, f90_real, f90_complex,
      f90_integer, resized, value_index;
};

struct ArrayConstants {
  int order_c, distribute_block, distribute_none, default_darg;
};

struct Topologies {
  int cartesian, graph, distributed_graph;
};

struct FileModes {
  int create, read_write;
};

struct Abi {
  std::string_view name;
  std::size_t handle_size;  // of all handles but MPI_File, which is a pointer everywhere
  std::size_t status_size, status_error_offset;
  Word in_place, status_ignore;
  int any_source, any_tag, proc_null, root, win_base, win_model, win_separate, lock_exclusive,
      thread_multiple;
  ErrorClasses error;
  Combiners combiner;
  ArrayConstants array;
  Topologies topology;
  FileModes file_mode;
  Predefined<HandleSource> handles;
};

inline constexpr int success = 0;
inline constexpr int undefined = -32766;
inline constexpr int absent = -1;  // a constant that this ABI does not have
inline constexpr std::size_t max_status_size = 32;

// MPICH, Intel MPI, MVAPICH, Cray MPICH
inline constexpr Abi mpich{
    .name = "mpich",
    .handle_size = 4,
    .status_size = 20,
    .status_error_offset = 16,
    .in_place = -1,
    .status_ignore = 1,
    .any_source = -2,
    .any_tag = -1,
    .proc_null = -1,
    .root = -3,
    .win_base = 0x66000001,
    .win_model = 0x66000009,
    .win_separate = 1,
    .lock_exclusive = 234,
    .thread_multiple = 3,
    .error = {1, 2, 14, 15, 17, 18, 34, 44},
    .combiner = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 19, 11, 12, 13, 14, 15, 16, 17, 18, 20},
    .array = {56, 121, 123, -49767},
    .topology = {2, 1, 3},
    .file_mode = {1, 8},
    .handles = {0x44000000, 0x44000001, 0x04000000, 0x0c000000, 0x2c000000, 0x6c000000, 0x5800000e,
                0x1c000000, 0x54000001, 0x4c00010d, 0x4c00010f, 0x4c000405, 0x8c000003, 0x8c000002,
                0x8c000001, 0x8c000004, 0x4c000203, 0x4c000807, 0x4c00080b, 0x4c00100c, 0x4c00040a,
                0x58000003, 0x58000001, 0x58000002, 0x58000004, 0x58000005, 0x58000006, 0x58000007,
                0x58000008, 0x58000009, 0x5800000a, 0x5800000c, 0x5800000b},
};

// Open MPI, Spectrum MPI
inline constexpr Abi open_mpi{
    .name = "openmpi",
    .handle_size = 8,
    .status_size = 24,
    .status_error_offset = 8,
    .in_place = 1,
    .status_ignore = 0,
    .any_source = -1,
    .any_tag = -1,
    .proc_null = -2,
    .root = -4,
    .win_base = 7,
    .win_model = 11,
    .win_separate = 1,
    .lock_exclusive = 1,
    .thread_multiple = 3,
    .error = {1, 2, 15, 16, 18, 19, 39, 52},
    .combiner = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 18, 10, 11, 12, 13, 14, 15, 16, 17, absent},
    .array = {0, 0, 2, -1},
    .topology = {1, 2, 3},
    .file_mode = {1, 8},
    .handles = {"ompi_mpi_comm_world",    "ompi_mpi_comm_self",   "ompi_mpi_comm_null",
                "ompi_mpi_datatype_null", "ompi_request_null",    "ompi_message_no_proc",
                "ompi_mpi_op_no_op",      "ompi_mpi_info_null",   "ompi_mpi_errors_return",
                "ompi_mpi_byte",          "ompi_mpi_packed",      "ompi_mpi_int",
                "ompi_mpi_short_int",     "ompi_mpi_long_int",    "ompi_mpi_double_int",
                "ompi_mpi_longdbl_int",   "ompi_mpi_short",       "ompi_mpi_long",
                "ompi_mpi_double",        "ompi_mpi_long_double", "ompi_mpi_float",
                "ompi_mpi_op_sum",        "ompi_mpi_op_max",      "ompi_mpi_op_min",
                "ompi_mpi_op_prod",       "ompi_mpi_op_land",     "ompi_mpi_op_band",
                "ompi_mpi_op_lor",        "ompi_mpi_op_bor",      "ompi_mpi_op_lxor",
                "ompi_mpi_op_bxor",       "ompi_mpi_op_maxloc",   "ompi_mpi_op_minloc"},
};

// The standard ABI of MPI 5.0
inline constexpr Abi standard{
    .name = "standard",
    .handle_size = 8,
    .status_size = 32,
    .status_error_offset = 8,
    .in_place = 1,
    .status_ignore = 0,
    .any_source = -1,
    .any_tag = -2,
    .proc_null = -3,
    .root = -4,
    .win_base = 601,
    .win_model = 605,
    .win_separate = 322,
    .lock_exclusive = 301,
    .thread_multiple = 4096,
    .error = {1, 2, 15, 16, 19, 18, 39, 55},
    .combiner = {101, 102,    103, 104, absent, 105, 106, absent, 107, 108,
                 109, absent, 110, 111, 112,    113, 114, 115,    116, 117},
    .array = {12, 17, 16, 19},
    .topology = {211, 212, 213},
    .file_mode = {2, 32},
    .handles = {0x101, 0x102, 0x100, 0x200, 0x180, 0x129, 0x3d,  0x130, 0x143, 0x247, 0x207,
                0x209, 0x22c, 0x22a, 0x229, 0x22d, 0x208, 0x20a, 0x214, 0x220, 0x210, 0x21,
                0x23,  0x22,  0x24,  0x30,  0x28,  0x31,  0x29,  0x32,  0x2a,  0x39,  0x38},
};

}  // namespace mpimedic::abi
