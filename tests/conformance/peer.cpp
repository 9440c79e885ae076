#include "peer.hpp"

namespace conformance {

int Peer::serve() {
  CUcontext context = nullptr;
  Reply reply{};
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&context, 0));
  must(cuCtxSetCurrent(context));
  must(cuDeviceGetUuid_v2(&reply.uuid, 0));
  return answer_orders<Order>([&](const Order& order) {
    const Bytes bytes = pattern(order.filled, order.seed);
    switch (order.what) {
      case Order::share:
        must(cuMemAlloc_v2(&reply.address, order.size));
        if (!bytes.empty()) upload(reply.address, bytes);
        must(cuIpcGetMemHandle(&reply.handle, reply.address));
        break;
      case Order::fill: upload(reply.address, bytes); break;
      case Order::compare: reply.holds = download(reply.address, order.size) == bytes; break;
      case Order::free: must(cuMemFree_v2(reply.address)); break;
    }
    return reply;
  });
}

CUdeviceptr open_handle(const CUipcMemHandle& handle) {
  CUdeviceptr address = 0;
  must(cuIpcOpenMemHandle_v2(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  return address;
}

}  // namespace conformance
