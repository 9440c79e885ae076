// The tables through which a real loader finds a driver's calls.
#include "level_zero.hpp"

namespace sim {
namespace {

struct Slot {
  template <class Function>
  Slot(size_t place, Function* function, uint32_t since = 0)
      : place(place), function(reinterpret_cast<void*>(function)), since(since) {}

  size_t place;
  void* function;
  uint32_t since;  // an older loader's table may end before it
};

// The loader refuses a call whose slot stays null.
ze_result_t offer(uint32_t version, void** table, std::initializer_list<Slot> slots) {
  if (table == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  if (version >> 16 != kApiVersion >> 16) return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
  for (const Slot& slot : slots) {
    if (slot.since <= (version & 0xffff)) table[slot.place] = slot.function;
  }
  return ZE_RESULT_SUCCESS;
}

}  // namespace

extern "C" {

ze_result_t zeGetGlobalProcAddrTable(uint32_t version, void** table) {
  return offer(version, table, {{0, zeInit}, {1, zeInitDrivers, 10}});
}

ze_result_t zeGetDriverProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeDriverGet},
                {1, zeDriverGetApiVersion},
                {2, zeDriverGetProperties},
                {3, zeDriverGetIpcProperties},
                {4, zeDriverGetExtensionProperties},
                {5, zeDriverGetExtensionFunctionAddress, 1}});
}

ze_result_t zeGetDeviceProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeDeviceGet},
                {1, zeDeviceGetSubDevices},
                {2, zeDeviceGetProperties},
                {5, zeDeviceGetCommandQueueGroupProperties},
                {6, zeDeviceGetMemoryProperties},
                {7, zeDeviceGetMemoryAccessProperties},
                {12, zeDeviceCanAccessPeer},
                {13, zeDeviceGetStatus},
                {17, zeDevicePciGetPropertiesExt, 3},
                {22, zeDeviceSynchronize, 14}});
}

ze_result_t zeGetContextProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeContextCreate},
                {1, zeContextDestroy},
                {2, zeContextGetStatus},
                {4, zeContextMakeMemoryResident},
                {5, zeContextEvictMemory},
                {8, zeContextCreateEx, 1}});
}

ze_result_t zeGetCommandQueueProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeCommandQueueCreate},
                {1, zeCommandQueueDestroy},
                {2, zeCommandQueueExecuteCommandLists},
                {3, zeCommandQueueSynchronize}});
}

ze_result_t zeGetCommandListProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeCommandListCreate},
                {1, zeCommandListCreateImmediate},
                {2, zeCommandListDestroy},
                {3, zeCommandListClose},
                {4, zeCommandListReset},
                {6, zeCommandListAppendBarrier},
                {7, zeCommandListAppendMemoryRangesBarrier},
                {8, zeCommandListAppendMemoryCopy},
                {9, zeCommandListAppendMemoryFill},
                {10, zeCommandListAppendMemoryCopyRegion},
                {11, zeCommandListAppendMemoryCopyFromContext},
                {16, zeCommandListAppendMemoryPrefetch},
                {17, zeCommandListAppendMemAdvise},
                {18, zeCommandListAppendSignalEvent},
                {19, zeCommandListAppendWaitOnEvents},
                {20, zeCommandListAppendEventReset},
                {28, zeCommandListHostSynchronize, 6}});
}

ze_result_t zeGetFenceProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeFenceCreate},
                {1, zeFenceDestroy},
                {2, zeFenceHostSynchronize},
                {3, zeFenceQueryStatus},
                {4, zeFenceReset}});
}

ze_result_t zeGetEventPoolProcAddrTable(uint32_t version, void** table) {
  return offer(version, table, {{0, zeEventPoolCreate}, {1, zeEventPoolDestroy}});
}

ze_result_t zeGetEventProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeEventCreate},
                {1, zeEventDestroy},
                {2, zeEventHostSignal},
                {3, zeEventHostSynchronize},
                {4, zeEventQueryStatus},
                {5, zeEventHostReset}});
}

ze_result_t zeGetMemProcAddrTable(uint32_t version, void** table) {
  return offer(version, table,
               {{0, zeMemAllocShared},
                {1, zeMemAllocDevice},
                {2, zeMemAllocHost},
                {3, zeMemFree},
                {4, zeMemGetAllocProperties},
                {5, zeMemGetAddressRange},
                {6, zeMemGetIpcHandle},
                {7, zeMemOpenIpcHandle},
                {8, zeMemCloseIpcHandle},
                {10, zeMemPutIpcHandle, 6}});
}

// A loader gives up a driver that lacks one of these.
#define EMPTY_TABLE(name) \
  ze_result_t name##ProcAddrTable(uint32_t version, void** table) { return offer(version, table, {}); }
EMPTY_TABLE(zeGetDeviceExp)
EMPTY_TABLE(zeGetImage)
EMPTY_TABLE(zeGetImageExp)
EMPTY_TABLE(zeGetEventExp)
EMPTY_TABLE(zeGetModule)
EMPTY_TABLE(zeGetModuleBuildLog)
EMPTY_TABLE(zeGetKernel)
EMPTY_TABLE(zeGetKernelExp)
EMPTY_TABLE(zeGetSampler)
EMPTY_TABLE(zeGetPhysicalMem)
EMPTY_TABLE(zeGetVirtualMem)
EMPTY_TABLE(zeGetFabricVertexExp)
EMPTY_TABLE(zeGetFabricEdgeExp)
EMPTY_TABLE(zesGetDriver)
EMPTY_TABLE(zesGetDevice)
EMPTY_TABLE(zesGetScheduler)
EMPTY_TABLE(zesGetPerformanceFactor)
EMPTY_TABLE(zesGetPower)
EMPTY_TABLE(zesGetFrequency)
EMPTY_TABLE(zesGetEngine)
EMPTY_TABLE(zesGetStandby)
EMPTY_TABLE(zesGetFirmware)
EMPTY_TABLE(zesGetMemory)
EMPTY_TABLE(zesGetFabricPort)
EMPTY_TABLE(zesGetTemperature)
EMPTY_TABLE(zesGetPsu)
EMPTY_TABLE(zesGetFan)
EMPTY_TABLE(zesGetLed)
EMPTY_TABLE(zesGetRas)
EMPTY_TABLE(zesGetDiagnostics)
EMPTY_TABLE(zetGetDevice)
EMPTY_TABLE(zetGetContext)
EMPTY_TABLE(zetGetCommandList)
EMPTY_TABLE(zetGetModule)
EMPTY_TABLE(zetGetKernel)
EMPTY_TABLE(zetGetMetricGroup)
EMPTY_TABLE(zetGetMetricGroupExp)
EMPTY_TABLE(zetGetMetric)
EMPTY_TABLE(zetGetMetricStreamer)
EMPTY_TABLE(zetGetMetricQueryPool)
EMPTY_TABLE(zetGetMetricQuery)
EMPTY_TABLE(zetGetTracerExp)
EMPTY_TABLE(zetGetDebug)
#undef EMPTY_TABLE

}  // extern "C"
}  // namespace sim
