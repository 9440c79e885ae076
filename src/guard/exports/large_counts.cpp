#include <climits>
#include <list>

#include "guard/exports/intercept.hpp"
#include "guard/serve/handlers.hpp"

namespace mpimedic::guard {
namespace {

bool fits(std::int64_t value) { return value >= INT_MIN && value <= INT_MAX; }

// The arguments of a _c call, rewritten for the form with int counts.
class Narrowed {
 public:
  explicit Narrowed(const Invocation& large) : large_(large), small_(large) {
    small_.call = &small_form_of(*large.call);
    // A count that MPI does not use must still look valid. Buffers share counts, so this comes first.
    for (const Buffer& buffer : small_.call->buffers()) {
      const bool scalar = buffer.count != none && !buffer.count_per_block && !buffer.wide_count;
      if (scalar && large.arguments[buffer.count] > INT_MAX) small_.set(buffer.count, 0);
    }
    for (std::size_t i = 0; i < large.call->buffer_count; ++i) {
      narrow_buffer(large.call->buffers()[i], small_.call->buffers()[i]);
    }
    const Roles& at = large.call->at;
    if (at.target_count != none && !fits(large.arguments[at.target_count]))
      fold_count(at.target_count, at.target_datatype);
    if (at.disp_unit != none) narrow(large.arguments[at.disp_unit]);
  }

  Invocation& small() { return small_; }
  bool has_arrays() const { return !arrays_.empty(); }

  int narrow(std::int64_t value) const {
    if (fits(value)) return static_cast<int>(value);
    throw Failure(Reason::bad_count, "%ld does not fit an int, and this MPI has only %s", value,
                  small_.call->name);
  }

 private:
  void narrow_buffer(const Buffer& large, const Buffer& small) {
    if (large.count == none || small.wide_count) return;
    if (large.count_per_block) {
      const int length = Operand(large_, large).array_length();
      narrow_array(large.count, length);
      if (large.displacements != none && !small.wide_displacements) narrow_array(large.displacements, length);
      return;
    }
    const std::int64_t count = large_.arguments[large.count];
    if (fits(count) || Operand(large_, large).array_length() == 0) return;
    const bool reduces = large_.call->at.op != none && large_.call->at.win == none;
    if (large.shape == Shape::pack_space && count > 0) {
      small_.set(large.count, INT_MAX);
    } else if (reduces || large.type == none) {
      narrow(count);
    } else {
      fold_count(large.count, large.type);
    }
  }

  void narrow_array(Index index, int length) {
    if (length == 0) return;
    std::vector<int>& values = arrays_.emplace_back(length);
    for (int i = 0; i < length; ++i) values[i] = narrow(large_.element(index, i, true));
    small_.set(index, values.data());
  }

  // Makes all the elements one.
  void fold_count(Index count, Index type) {
    const TypePlan* plan = plan_of(large_.handle(type));
    if (plan == nullptr) return;
    if (large_.arguments[count] < 0) narrow(large_.arguments[count]);
    small_.set(type, types_.repeated(large_.arguments[count], large_.handle(type), plan->bounds.extent));
    small_.set(count, 1);
  }

  Invocation large_, small_;
  std::list<std::vector<int>> arrays_;
  OwnedTypes types_;
};

// MPI may read the arrays until the request is freed.
void keep_with_request(const std::shared_ptr<Narrowed>& arguments) {
  Invocation& small = arguments->small();
  const SharedOperation staged = ledger::operation_of(small.handle_at(small.call->at.request, 0));
  if (staged && small.record->has_linked()) return staged->keep(arguments);
  const SharedOperation holder = Operation::make(small);
  holder->keep(arguments);
  serve::follow_request(small, holder);
}

}  // namespace

int call_with_small_counts(const Invocation& large) {
  const Roles& at = large.call->at;
  const auto arguments = std::make_shared<Narrowed>(large);
  Invocation& small = arguments->small();

  const Index returned = at.position != none && at.datarep == none ? at.position : at.size_addr;
  auto* wide_result = returned != none ? large.pointer<std::int64_t>(returned) : nullptr;
  int narrow_result = 0;
  if (wide_result != nullptr) {
    if (returned == at.position) narrow_result = arguments->narrow(*wide_result);
    small.set(returned, &narrow_result);
  }
  const int result = serve_as(large, id_of(*small.call), small.entry, small.arguments);
  if (wide_result != nullptr) *wide_result = narrow_result;
  if (result == abi::success && at.request != none && arguments->has_arrays()) keep_with_request(arguments);
  return result;
}

}  // namespace mpimedic::guard
