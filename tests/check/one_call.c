// one_call MEMORY CALL BYTES: makes one kind of call on two ranks, and compares the data.
//
// MEMORY is device, managed, pool, mapped, pieces (several mappings), exportable (mapped, with an export
// handle), two-kinds (from device into pool memory) or no-context (device memory, and a thread without a
// context).
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <string.h>

#include "buffers.h"
#include "check.h"

enum { page = 2 << 20, pinned = 1, on_device = 1, read_write = 3, as_descriptor = 1 };

static int is(const char* word, const char* other) { return strcmp(word, other) == 0; }

static void* map_pieces(size_t pieces, size_t piece_bytes, unsigned handle_types) {
  const unsigned properties[8] = {pinned, handle_types, on_device};
  const unsigned access[3] = {on_device, 0, read_write};
  char* start = NULL;
  DRIVER(cuMemAddressReserve, (char**, size_t, size_t, void*, uint64_t), &start, pieces * piece_bytes, 0,
         NULL, 0);
  for (size_t i = 0; i < pieces; ++i) {
    uint64_t physical = 0;
    DRIVER(cuMemCreate, (uint64_t*, size_t, const void*, uint64_t), &physical, piece_bytes, properties, 0);
    DRIVER(cuMemMap, (void*, size_t, size_t, uint64_t, uint64_t), start + i * piece_bytes, piece_bytes, 0,
           physical, 0);
  }
  DRIVER(cuMemSetAccess, (void*, size_t, const void*, size_t), start, pieces * piece_bytes, access, 1);
  return start;
}

static void* allocate_as(const char* memory, size_t bytes) {
  const size_t pages = (bytes + page - 1) / page;
  if (is(memory, "pieces")) return map_pieces(pages, page, 0);
  if (is(memory, "mapped")) return map_pieces(1, pages * page, 0);
  if (is(memory, "exportable")) return map_pieces(1, pages * page, as_descriptor);
  if (!is(memory, "pool")) return allocate(bytes);
  void* buffer = NULL;
  DRIVER(cuMemAllocAsync, (void**, size_t, void*), &buffer, bytes, NULL);
  return buffer;
}

// Every other one of `count` ints.
static MPI_Datatype strided_type(const char* constructor, int count) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  if (is(constructor, "vector")) {
    MPI_Type_vector(count / 2, 1, 2, MPI_INT, &type);
  } else {
    MPI_Type_create_subarray(2, (int[]){count / 2, 2}, (int[]){count / 2, 1}, (int[]){0, 0}, MPI_ORDER_C,
                             MPI_INT, &type);
  }
  MPI_Type_commit(&type);
  return type;
}

static void exchange(void* out, void* in, int count, MPI_Datatype type, int peer) {
  MPI_Request requests[2];
  MPI_Irecv(in, count, type, peer, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, count, type, peer, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

// Both ranks send the same numbers, so each must arrive as itself. Gives the step between those that arrive.
static int make_call(const char* call, int* out, int* in, int count) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (is(call, "vector") || is(call, "subarray")) {
    MPI_Datatype type = strided_type(call, count);
    exchange(out, in, 1, type, 1 - rank);
    MPI_Type_free(&type);
    return 2;
  }
  if (is(call, "isend")) {
    exchange(out, in, count, MPI_INT, 1 - rank);
  } else if (is(call, "sendrecv")) {
    MPI_Sendrecv(out, count, MPI_INT, 1 - rank, 0, in, count, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  } else {
    CHECK(is(call, "max") || is(call, "max-alone"));
    MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, is(call, "max") ? MPI_COMM_WORLD : MPI_COMM_SELF);
  }
  return 1;
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const char* memory = argv[1];
  const size_t bytes = strtoull(argv[3], NULL, 10);
  const int count = (int)(bytes / sizeof(int));
  use_memory(is(memory, "managed") ? "managed" : "device");
  MPI_Init(&argc, &argv);
  int* out = allocate_as(memory, bytes);
  int* in = allocate_as(is(memory, "two-kinds") ? "pool" : memory, bytes);
  int* values = malloc(bytes);
  for (int i = 0; i < count; ++i) values[i] = i;
  write_buffer(out, values, bytes);

  void* context = NULL;
  if (is(memory, "no-context")) DRIVER(cuCtxPopCurrent_v2, (void**), &context);
  const int step = make_call(argv[2], out, in, count);
  if (context != NULL) DRIVER(cuCtxSetCurrent, (void*), context);

  read_buffer(values, in, bytes);
  for (int i = 0; i < count; i += step) CHECK(values[i] == i);
  free(values);
  MPI_Finalize();
  return passed();
}
