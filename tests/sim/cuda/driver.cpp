#include "driver.hpp"

#include "../core/control_calls.hpp"

namespace sim {

const Vendor& vendor() {
  static constexpr std::string_view calls[] = {CUDA_SIM_CALLS(SIM_CALL_NAME)};
  static constexpr Vendor cuda{"cuda-sim", "CUDA_SIM_", calls, 9999};
  return cuda;
}

SIM_DEFINE_CONTROL_CALLS(cudaSim)

Driver::Driver() : State(Settings({kGpuPageBytes, kAllocationAlignment})) {
  bool models_costs = false;
  settings.read_switch("MODEL", models_costs);
  settings.read("JOB_FILE", "the path of a file that was empty when the job started",
                [&](const char* text) { return (job = job_in_file(text, models_costs)) != nullptr; });
  if (!settings.valid) return;
  for (int device = 0; device < settings.devices; ++device) primaries.push_back({contexts.add(nullptr)});
  if (!models_costs) return;
  timeline = job != nullptr ? &job->timeline : new Timeline();
  timeline->join();
}

void Driver::require_device(CUdevice device) const {
  require(device >= 0 && device < settings.devices, CUDA_ERROR_INVALID_DEVICE, "no such device");
}

void Driver::start_context(CUcontext handle, CUdevice device) {
  contexts.at(handle) = std::make_shared<Context>(handle, device, ++counters.contexts_created, timeline);
}

void Driver::end_context(CUcontext handle) {
  const std::shared_ptr<Context> context = std::move(contexts.at(handle));
  if (!context) return;
  context->drop_all();
  const auto owned = [&](const auto& object) { return object.context == context; };
  streams.remove_if(owned);
  events.remove_if([&](const Event& event) { return owned(event.point); });
  captures.forget_all_of(*context);
  modules.remove_if(owned);
  functions.remove_if(owned);
  memory.release_all_of(handle);
}

const std::shared_ptr<Context>& Driver::live_context(CUcontext handle) {
  const std::shared_ptr<Context>& context = contexts.at(handle);
  require(context != nullptr, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was destroyed or reset");
  return context;
}

const std::shared_ptr<Context>& Driver::current_context() {
  CUcontext handle = context_stack().top();
  require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  const std::shared_ptr<Context>& context = live_context(handle);
  context->require_healthy();
  return context;
}

StreamRef Driver::find_stream(CUstream handle) {
  const std::shared_ptr<Context>& context = current_context();
  if (address_of(handle) == kPerThreadStream) return {context, context->stream_of_this_thread()};
  if (is_default_stream(handle)) return {context, context->legacy_stream()};
  const StreamRef& found = streams.at(handle);
  require(found.context == context, CUDA_ERROR_INVALID_HANDLE, "the stream belongs to another context");
  return found;
}

StreamRef Driver::stream(CUstream handle) {
  StreamRef found = find_stream(handle);
  if (found.is_legacy()) captures.admit_use_of_legacy_stream(*found.context);
  return found;
}

std::shared_ptr<Context> Driver::context_for_unsafe_call() {
  const std::shared_ptr<Context>& context = current_context();
  captures.admit_unsafe_call();
  return context;
}

void Driver::wait_for_device(CUcontext owner) {
  const std::shared_ptr<Context> context = context_for_unsafe_call();
  count_device_wait();
  context->finish_all();
  if (owner != nullptr && owner != context->handle) live_context(owner)->finish_all();
}

void Driver::count_engine_use(const StreamRef& queue, const Cost& cost) {
  if (cost.engine != Engine::compute || queue.stream->capture) return;
  ++counters.compute_engine_uses;
  if (job != nullptr && job->take_compute_engine(queue.context->device)) ++counters.context_switches;
}

void Driver::spend(double microseconds) const {
  if (timeline != nullptr) timeline->spend(microseconds);
}

State& core_state() { return driver(); }

Driver& driver() {
  // Never destroyed: exit handlers and other threads may still call.
  static auto* const state = new Driver;
  return *state;
}

void ContextStack::push(CUcontext context) {
  require(depth_ < kCapacity, CUDA_ERROR_OUT_OF_MEMORY, "too many contexts pushed and not popped");
  entries_[depth_++] = context;
}

CUcontext ContextStack::pop() {
  require(depth_ > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  return entries_[--depth_];
}

ContextStack& context_stack() {
  thread_local ContextStack stack;
  return stack;
}

}  // namespace sim
