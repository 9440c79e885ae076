// The names of the common datatypes and error classes in the three ABIs. Tests compare them with each mpi.h.
#pragma once

#include <array>
#include <string_view>

#include "abi/abi.hpp"

namespace mpimedic::abi {

struct BasicType {
  const char* name;
  int size;
  Handle mpich, standard;
  std::string_view open_mpi;  // the object whose address is the handle
};

inline constexpr std::array<BasicType, 28> basic_types{{
    {"MPI_CHAR", 1, 0x4c000101, 0x243, "ompi_mpi_char"},
    {"MPI_BYTE", 1, 0x4c00010d, 0x247, "ompi_mpi_byte"},
    {"MPI_PACKED", 1, 0x4c00010f, 0x207, "ompi_mpi_packed"},
    {"MPI_SHORT", 2, 0x4c000203, 0x208, "ompi_mpi_short"},
    {"MPI_INT", 4, 0x4c000405, 0x209, "ompi_mpi_int"},
    {"MPI_UNSIGNED", 4, 0x4c000406, 0x20d, "ompi_mpi_unsigned"},
    {"MPI_LONG", 8, 0x4c000807, 0x20a, "ompi_mpi_long"},
    {"MPI_UNSIGNED_LONG", 8, 0x4c000808, 0x20e, "ompi_mpi_unsigned_long"},
    {"MPI_LONG_LONG", 8, 0x4c000809, 0x20b, "ompi_mpi_long_long_int"},
    {"MPI_UNSIGNED_CHAR", 1, 0x4c000102, 0x245, "ompi_mpi_unsigned_char"},
    {"MPI_INT32_T", 4, 0x4c000439, 0x250, "ompi_mpi_int32_t"},
    {"MPI_INT64_T", 8, 0x4c00083a, 0x258, "ompi_mpi_int64_t"},
    {"MPI_UINT64_T", 8, 0x4c00083e, 0x259, "ompi_mpi_uint64_t"},
    {"MPI_FLOAT", 4, 0x4c00040a, 0x210, "ompi_mpi_float"},
    {"MPI_DOUBLE", 8, 0x4c00080b, 0x214, "ompi_mpi_double"},
    {"MPI_C_FLOAT_COMPLEX", 8, 0x4c000840, 0x212, "ompi_mpi_c_float_complex"},
    {"MPI_C_DOUBLE_COMPLEX", 16, 0x4c001041, 0x216, "ompi_mpi_c_double_complex"},
    {"MPI_CHARACTER", 1, 0x4c00011a, 0x21e, "ompi_mpi_character"},
    {"MPI_LOGICAL", 4, 0x4c00041d, 0x218, "ompi_mpi_logical"},
    {"MPI_INTEGER", 4, 0x4c00041b, 0x219, "ompi_mpi_integer"},
    {"MPI_REAL", 4, 0x4c00041c, 0x21a, "ompi_mpi_real"},
    {"MPI_DOUBLE_PRECISION", 8, 0x4c00081f, 0x21c, "ompi_mpi_dblprec"},
    {"MPI_COMPLEX", 8, 0x4c00081e, 0x21b, "ompi_mpi_cplex"},
    {"MPI_DOUBLE_COMPLEX", 16, 0x4c001022, 0x21d, "ompi_mpi_dblcplex"},
    {"MPI_INTEGER4", 4, 0x4c000430, 0x2d1, "ompi_mpi_integer4"},
    {"MPI_INTEGER8", 8, 0x4c000831, 0x2d9, "ompi_mpi_integer8"},
    {"MPI_REAL4", 4, 0x4c000427, 0x2d2, "ompi_mpi_real4"},
    {"MPI_REAL8", 8, 0x4c000829, 0x2da, "ompi_mpi_real8"},
}};

struct ErrorClass {
  const char* name;
  int mpich, open_mpi, standard;
};

inline constexpr std::array<ErrorClass, 19> error_classes{{
    {"MPI_ERR_BUFFER", 1, 1, 1},    {"MPI_ERR_COUNT", 2, 2, 2},       {"MPI_ERR_TYPE", 3, 3, 3},
    {"MPI_ERR_TAG", 4, 4, 4},       {"MPI_ERR_COMM", 5, 5, 5},        {"MPI_ERR_RANK", 6, 6, 6},
    {"MPI_ERR_REQUEST", 19, 7, 7},  {"MPI_ERR_ROOT", 7, 8, 8},        {"MPI_ERR_GROUP", 8, 9, 9},
    {"MPI_ERR_OP", 9, 10, 10},      {"MPI_ERR_TOPOLOGY", 10, 11, 11}, {"MPI_ERR_DIMS", 11, 12, 12},
    {"MPI_ERR_ARG", 12, 13, 13},    {"MPI_ERR_UNKNOWN", 13, 14, 14},  {"MPI_ERR_TRUNCATE", 14, 15, 15},
    {"MPI_ERR_OTHER", 15, 16, 16},  {"MPI_ERR_INTERN", 16, 17, 17},   {"MPI_ERR_IN_STATUS", 17, 18, 19},
    {"MPI_ERR_NO_MEM", 34, 39, 39},
}};

}  // namespace mpimedic::abi
