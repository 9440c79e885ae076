// Compares the guard's description of an ABI with this MPI's mpi.h, and with what it finds in the library.
#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>

#include "abi/names.hpp"
#include "abi/pmpi.hpp"

namespace {

using namespace mpimedic::abi;

#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION >= 1
constexpr const Abi& expected = standard;
#elif defined(OPEN_MPI)
constexpr const Abi& expected = open_mpi;
#else
constexpr const Abi& expected = mpich;
#endif

template <class... Handles>
constexpr bool are_handles = ((sizeof(Handles) == expected.handle_size) && ...);

static_assert(are_handles<MPI_Comm, MPI_Datatype, MPI_Request, MPI_Message, MPI_Op, MPI_Info, MPI_Win>);
static_assert(sizeof(MPI_File) == sizeof(Word) && sizeof(MPI_Aint) == 8 && sizeof(MPI_Count) == 8);
static_assert(sizeof(MPI_Status) == expected.status_size && sizeof(MPI_Status) <= max_status_size);
static_assert(offsetof(MPI_Status, MPI_ERROR) == expected.status_error_offset);
static_assert(MPI_SUCCESS == success && MPI_UNDEFINED == undefined);
static_assert(MPI_PROC_NULL == expected.proc_null && MPI_ROOT == expected.root &&
              MPI_WIN_BASE == expected.win_base);
static_assert(MPI_WIN_MODEL == expected.win_model && MPI_WIN_SEPARATE == expected.win_separate);
static_assert(MPI_LOCK_EXCLUSIVE == expected.lock_exclusive);
static_assert(MPI_THREAD_MULTIPLE == expected.thread_multiple && MPI_ANY_SOURCE < 0 && MPI_ANY_TAG < 0);
static_assert(MPI_ANY_SOURCE == expected.any_source && MPI_ANY_TAG == expected.any_tag);

constexpr const ErrorClasses& error = expected.error;
static_assert(MPI_ERR_BUFFER == error.buffer && MPI_ERR_COUNT == error.count && MPI_ERR_OTHER == error.other);
static_assert(MPI_ERR_TRUNCATE == error.truncate && MPI_ERR_NO_MEM == error.no_mem);
static_assert(MPI_ERR_IN_STATUS == error.in_status && MPI_ERR_PENDING == error.pending);
static_assert(MPI_ERR_UNSUPPORTED_OPERATION == error.unsupported_operation);

constexpr const Combiners& combiner = expected.combiner;
static_assert(MPI_COMBINER_NAMED == combiner.named && MPI_COMBINER_DUP == combiner.dup);
static_assert(MPI_COMBINER_CONTIGUOUS == combiner.contiguous && MPI_COMBINER_RESIZED == combiner.resized);
static_assert(MPI_COMBINER_VECTOR == combiner.vector && MPI_COMBINER_HVECTOR == combiner.hvector);
static_assert(MPI_COMBINER_INDEXED == combiner.indexed && MPI_COMBINER_HINDEXED == combiner.hindexed);
static_assert(MPI_COMBINER_INDEXED_BLOCK == combiner.indexed_block);
static_assert(MPI_COMBINER_HINDEXED_BLOCK == combiner.hindexed_block &&
              MPI_COMBINER_STRUCT == combiner.structure);
static_assert(MPI_COMBINER_SUBARRAY == combiner.subarray && MPI_COMBINER_DARRAY == combiner.darray);
static_assert(MPI_COMBINER_F90_REAL == combiner.f90_real && MPI_COMBINER_F90_COMPLEX == combiner.f90_complex);
static_assert(MPI_COMBINER_F90_INTEGER == combiner.f90_integer);
#if MPI_VERSION >= 5
static_assert(MPI_COMBINER_VALUE_INDEX == combiner.value_index);
#endif

static_assert(MPI_ORDER_C == expected.array.order_c &&
              MPI_DISTRIBUTE_DFLT_DARG == expected.array.default_darg);
static_assert(MPI_DISTRIBUTE_BLOCK == expected.array.distribute_block);
static_assert(MPI_DISTRIBUTE_NONE == expected.array.distribute_none);
static_assert(MPI_CART == expected.topology.cartesian && MPI_GRAPH == expected.topology.graph);
static_assert(MPI_DIST_GRAPH == expected.topology.distributed_graph);

static_assert(MPI_MODE_CREATE == expected.file_mode.create && MPI_MODE_RDWR == expected.file_mode.read_write);

int mismatches = 0;

void compare(const char* name, Word theirs, Word ours) {
  if (theirs == ours) return;
  std::printf("%s is %#lx, not %#lx\n", name, theirs, ours);
  ++mismatches;
}

void compare_type(const char* name, Word theirs) {
  const BasicType& ours = *std::ranges::find(basic_types, std::string_view(name), &BasicType::name);
  compare(name, theirs,
          &expected == &open_mpi ? to_word(dlsym(RTLD_DEFAULT, ours.open_mpi.data()))
          : &expected == &mpich  ? ours.mpich
                                 : ours.standard);
  // MPICH's handle holds the size.
  compare(name, ours.mpich >> 8 & 0xff, ours.size);
}

void compare_class(const char* name, int theirs) {
  const ErrorClass& ours = *std::ranges::find(error_classes, std::string_view(name), &ErrorClass::name);
  compare(name, theirs,
          &expected == &open_mpi ? ours.open_mpi
          : &expected == &mpich  ? ours.mpich
                                 : ours.standard);
}

#define TYPE(name) compare_type("MPI_" #name, to_word(MPI_##name))
#define CLASS(name) compare_class("MPI_ERR_" #name, MPI_ERR_##name)

void compare_names() {
  TYPE(CHAR), TYPE(BYTE), TYPE(PACKED), TYPE(SHORT), TYPE(INT), TYPE(UNSIGNED), TYPE(LONG),
      TYPE(UNSIGNED_LONG), TYPE(LONG_LONG), TYPE(UNSIGNED_CHAR), TYPE(INT32_T), TYPE(INT64_T), TYPE(UINT64_T),
      TYPE(FLOAT), TYPE(DOUBLE), TYPE(C_FLOAT_COMPLEX), TYPE(C_DOUBLE_COMPLEX), TYPE(CHARACTER),
      TYPE(LOGICAL), TYPE(INTEGER), TYPE(REAL), TYPE(DOUBLE_PRECISION), TYPE(COMPLEX), TYPE(DOUBLE_COMPLEX),
      TYPE(INTEGER4), TYPE(INTEGER8), TYPE(REAL4), TYPE(REAL8);
  CLASS(BUFFER), CLASS(COUNT), CLASS(TYPE), CLASS(TAG), CLASS(COMM), CLASS(RANK), CLASS(REQUEST), CLASS(ROOT),
      CLASS(GROUP), CLASS(OP), CLASS(TOPOLOGY), CLASS(DIMS), CLASS(ARG), CLASS(UNKNOWN), CLASS(TRUNCATE),
      CLASS(OTHER), CLASS(INTERN), CLASS(IN_STATUS), CLASS(NO_MEM);
}

}  // namespace

// Pointers are no constant expressions.
#define COMPARE(theirs, ours) compare(#theirs, to_word(theirs), ours)

int main() {
  // This also keeps the library linked.
  int initialised = 0;
  MPI_Initialized(&initialised);
  if (find_library() == nullptr || find_library()->abi != &expected) {
    std::printf("the library was not recognised as %s\n", expected.name.data());
    return 1;
  }
  compare_names();
  COMPARE(MPI_IN_PLACE, expected.in_place);
  COMPARE(MPI_STATUS_IGNORE, expected.status_ignore);
  COMPARE(MPI_STATUSES_IGNORE, expected.status_ignore);

  const Predefined<Handle>& handles = predefined();
  COMPARE(MPI_COMM_WORLD, handles.comm_world);
  COMPARE(MPI_COMM_SELF, handles.comm_self);
  COMPARE(MPI_COMM_NULL, handles.comm_null);
  COMPARE(MPI_DATATYPE_NULL, handles.datatype_null);
  COMPARE(MPI_REQUEST_NULL, handles.request_null);
  COMPARE(MPI_MESSAGE_NO_PROC, handles.message_no_proc);
  COMPARE(MPI_NO_OP, handles.no_op);
  COMPARE(MPI_INFO_NULL, handles.info_null);
  COMPARE(MPI_ERRORS_RETURN, handles.errors_return);
  COMPARE(MPI_BYTE, handles.byte_type);
  COMPARE(MPI_PACKED, handles.packed_type);
  COMPARE(MPI_INT, handles.int_type);
  COMPARE(MPI_SHORT_INT, handles.short_int);
  COMPARE(MPI_LONG_INT, handles.long_int);
  COMPARE(MPI_DOUBLE_INT, handles.double_int);
  COMPARE(MPI_LONG_DOUBLE_INT, handles.long_double_int);
  COMPARE(MPI_SHORT, handles.short_type);
  COMPARE(MPI_LONG, handles.long_type);
  COMPARE(MPI_DOUBLE, handles.double_type);
  COMPARE(MPI_LONG_DOUBLE, handles.long_double_type);
  COMPARE(MPI_FLOAT, handles.float_type);
  COMPARE(MPI_SUM, handles.sum);
  COMPARE(MPI_MAX, handles.max);
  COMPARE(MPI_MIN, handles.min);
  COMPARE(MPI_PROD, handles.prod);
  COMPARE(MPI_LAND, handles.land);
  COMPARE(MPI_BAND, handles.band);
  COMPARE(MPI_LOR, handles.lor);
  COMPARE(MPI_BOR, handles.bor);
  COMPARE(MPI_LXOR, handles.lxor);
  COMPARE(MPI_BXOR, handles.bxor);
  COMPARE(MPI_MAXLOC, handles.maxloc);
  COMPARE(MPI_MINLOC, handles.minloc);
  return mismatches;
}
