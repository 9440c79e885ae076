#include "buffers.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "check.h"

static void* driver;
static bool managed;

void* driver_function(const char* name) {
  void* function = dlsym(driver, name);
  if (function == NULL) FAIL("the driver has no %s", name);
  return function;
}

enum { attach_global = 1 };

static void start_cuda(void) {
  void* context = NULL;
  DRIVER(cuInit, (unsigned), 0);
  DRIVER(cuDevicePrimaryCtxRetain, (void**, int), &context, 0);
  DRIVER(cuCtxSetCurrent, (void*), context);
}

static void allocate_cuda(void** buffer, size_t bytes) {
  if (managed) {
    DRIVER(cuMemAllocManaged, (void**, size_t, unsigned), buffer, bytes, attach_global);
  } else {
    DRIVER(cuMemAlloc_v2, (void**, size_t), buffer, bytes);
  }
}

static void write_cuda(void* buffer, const void* values, size_t bytes) {
  DRIVER(cuMemcpyHtoD_v2, (void*, const void*, size_t), buffer, values, bytes);
  // Only the default stream: waiting for the context would finish a copy that the guard left queued.
  DRIVER(cuStreamSynchronize, (void*), NULL);
}

static void read_cuda(void* values, const void* buffer, size_t bytes) {
  DRIVER(cuMemcpyDtoH_v2, (void*, const void*, size_t), values, buffer, bytes);
}

static void start_hip(void) { DRIVER(hipSetDevice, (int), 0); }

static void allocate_hip(void** buffer, size_t bytes) {
  if (managed) {
    DRIVER(hipMallocManaged, (void**, size_t, unsigned), buffer, bytes, attach_global);
  } else {
    DRIVER(hipMalloc, (void**, size_t), buffer, bytes);
  }
}

static void copy_hip(void* to, const void* from, size_t bytes) {
  enum { any_direction = 4 };
  DRIVER(hipMemcpy, (void*, const void*, size_t, int), to, from, bytes, any_direction);
  DRIVER(hipStreamSynchronize, (void*), NULL);
}

// HSA without HIP, as OpenMP offload uses it. Its handles are 64 bits wide.
enum { hsa_cpu, hsa_gpu };
static uint64_t hsa_agents[2], hsa_pools[2];

static int take_first_pool(uint64_t pool, void* first) {
  enum { segment = 0, global = 0, may_allocate = 5 };
  int its_segment = -1;
  bool allowed = false;
  DRIVER(hsa_amd_memory_pool_get_info, (uint64_t, int, void*), pool, segment, &its_segment);
  DRIVER(hsa_amd_memory_pool_get_info, (uint64_t, int, void*), pool, may_allocate, &allowed);
  if (its_segment == global && allowed && *(uint64_t*)first == 0) *(uint64_t*)first = pool;
  return 0;
}

static int take_first_agents(uint64_t agent, void* unused) {
  enum { device_type = 17 };
  int type = -1;
  (void)unused;
  DRIVER(hsa_agent_get_info, (uint64_t, int, void*), agent, device_type, &type);
  if (type > hsa_gpu || hsa_agents[type] != 0) return 0;
  hsa_agents[type] = agent;
  DRIVER(hsa_amd_agent_iterate_memory_pools, (uint64_t, int (*)(uint64_t, void*), void*), agent,
         take_first_pool, &hsa_pools[type]);
  return 0;
}

static void start_hsa(void) {
  DRIVER(hsa_init, (void), );
  DRIVER(hsa_iterate_agents, (int (*)(uint64_t, void*), void*), take_first_agents, NULL);
}

static void allocate_hsa(void** buffer, size_t bytes) {
  CHECK(!managed);
  DRIVER(hsa_amd_memory_pool_allocate, (uint64_t, size_t, uint32_t, void**), hsa_pools[hsa_gpu], bytes, 0,
         buffer);
}

static void copy_hsa(void* to, const void* from, size_t bytes) {
  DRIVER(hsa_memory_copy, (void*, const void*, size_t), to, from, bytes);
}

// Level Zero's descriptors, as far as these calls read them.
typedef struct {
  uint32_t type;
  const void* next;
  uint32_t fields[5];
} Descriptor;

static void *ze_context, *ze_device;

static void start_level_zero(void) {
  const Descriptor context = {.type = 0xd};
  void* ze_driver = NULL;
  uint32_t one = 1;
  DRIVER(zeInit, (uint32_t), 0);
  DRIVER(zeDriverGet, (uint32_t*, void**), &one, &ze_driver);
  DRIVER(zeDeviceGet, (void*, uint32_t*, void**), ze_driver, &one, &ze_device);
  DRIVER(zeContextCreate, (void*, const void*, void**), ze_driver, &context, &ze_context);
}

static void allocate_level_zero(void** buffer, size_t bytes) {
  const Descriptor on_device = {.type = 0x15}, on_host = {.type = 0x16};
  if (managed) {
    DRIVER(zeMemAllocShared, (void*, const void*, const void*, size_t, size_t, void*, void**), ze_context,
           &on_device, &on_host, bytes, 0, ze_device, buffer);
  } else {
    DRIVER(zeMemAllocDevice, (void*, const void*, size_t, size_t, void*, void**), ze_context, &on_device,
           bytes, 0, ze_device, buffer);
  }
}

// A list for each copy, since threads may not share one.
static void copy_level_zero(void* to, const void* from, size_t bytes) {
  enum { mode = 3, synchronous = 1 };
  const Descriptor queue = {.type = 0xe, .fields[mode] = synchronous};
  void* list = NULL;
  DRIVER(zeCommandListCreateImmediate, (void*, void*, const void*, void**), ze_context, ze_device, &queue,
         &list);
  DRIVER(zeCommandListAppendMemoryCopy, (void*, void*, const void*, size_t, void*, uint32_t, void**), list,
         to, from, bytes, NULL, 0, NULL);
  DRIVER(zeCommandListDestroy, (void*), list);
}

typedef struct {
  const char* name;
  const char* libraries[4];
  void (*start)(void);
  void (*allocate)(void** buffer, size_t bytes);
  void (*write)(void* buffer, const void* values, size_t bytes);
  void (*read)(void* values, const void* buffer, size_t bytes);
} Vendor;

static const Vendor vendors[] = {
    {"nvidia", {"libcuda.so.1"}, start_cuda, allocate_cuda, write_cuda, read_cuda},
    {"amd",
     {"libamdhip64.so.6", "libamdhip64.so.7", "libamdhip64.so.5"},
     start_hip,
     allocate_hip,
     copy_hip,
     copy_hip},
    {"amd-hsa", {"libhsa-runtime64.so.1"}, start_hsa, allocate_hsa, copy_hsa, copy_hsa},
    {"intel", {"libze_loader.so.1"}, start_level_zero, allocate_level_zero, copy_level_zero, copy_level_zero},
};

enum { vendor_count = sizeof vendors / sizeof *vendors };
static const Vendor* vendor;

void use_vendor(const char* name) {
  static void* started[vendor_count];
  int i = 0;
  while (i < vendor_count && strcmp(name, vendors[i].name) != 0) ++i;
  if (i == vendor_count) FAIL("'%s' is no vendor", name);
  vendor = &vendors[i];
  driver = started[i];
  if (driver != NULL) return;
  for (const char* const* library = vendor->libraries; *library != NULL && driver == NULL; ++library) {
    driver = dlopen(*library, RTLD_NOW);
  }
  if (driver == NULL) FAIL("%s", dlerror());
  vendor->start();
  started[i] = driver;
}

void use_memory(const char* kind) {
  if (strcmp(kind, "host") == 0) return;
  managed = strcmp(kind, "managed") == 0;
  if (!managed && strcmp(kind, "device") != 0) FAIL("'%s' is no kind of memory", kind);
  const char* name = getenv("MPIMEDIC_TEST_VENDOR");
  use_vendor(name == NULL || *name == '\0' ? vendors[0].name : name);
}

void* allocate(size_t bytes) {
  void* buffer = NULL;
  if (vendor == NULL) {
    buffer = malloc(bytes);
  } else {
    vendor->allocate(&buffer, bytes);
  }
  CHECK(buffer != NULL);
  return buffer;
}

void write_buffer(void* buffer, const void* values, size_t bytes) {
  if (vendor == NULL) {
    memcpy(buffer, values, bytes);
  } else {
    vendor->write(buffer, values, bytes);
  }
}

void read_buffer(void* values, const void* buffer, size_t bytes) {
  if (vendor == NULL) {
    memcpy(values, buffer, bytes);
  } else {
    vendor->read(values, buffer, bytes);
  }
}

Values blank(void) {
  Values values;
  for (int i = 0; i < buffer_length; ++i) values.at[i] = -1;
  return values;
}

Values pattern(int number) {
  Values values;
  for (int i = 0; i < buffer_length; ++i) values.at[i] = (number + 1) * 10000 + i;
  return values;
}

Values message_from(int number) { return sum_of_patterns(number, 1); }

Values sum_of_patterns(int first, int count) {
  Values sum = blank();
  memset(sum.at, 0, message_length * sizeof(int));
  for (int number = first; number < first + count; ++number) {
    const Values term = pattern(number);
    for (int i = 0; i < message_length; ++i) sum.at[i] += term.at[i];
  }
  return sum;
}

int* new_buffer(Values values) {
  int* buffer = allocate(sizeof values);
  write_buffer(buffer, &values, sizeof values);
  return buffer;
}

void expect_buffer(const char* what, const int* buffer, Values expected) {
  Values actual;
  read_buffer(&actual, buffer, sizeof actual);
  for (int i = 0; i < buffer_length; ++i) {
    if (actual.at[i] != expected.at[i]) {
      FAIL("%s: element %d is %d, not %d", what, i, actual.at[i], expected.at[i]);
    }
  }
}
