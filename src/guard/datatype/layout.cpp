#include "guard/datatype/layout.hpp"

#include <utility>

namespace mpimedic::guard {
namespace {

bool same_shape(const Run& a, const Run& b) { return a.width == b.width && a.dimensions == b.dimensions; }

// The longest even progression of runs that starts at `first`.
Dimension progression(const std::vector<Run>& runs, std::size_t first) {
  const Run& start = runs[first];
  if (first + 1 == runs.size() || runs[first + 1].packed_offset < start.packed_end()) return {1, 0, 0};
  Dimension step{1, runs[first + 1].offset - start.offset,
                 runs[first + 1].packed_offset - start.packed_offset};
  for (std::size_t i = first + 1; i < runs.size(); ++i, ++step.count) {
    const bool in_step = runs[i].offset - runs[i - 1].offset == step.stride &&
                         runs[i].packed_offset - runs[i - 1].packed_offset == step.packed_stride;
    if (!in_step || !same_shape(start, runs[i])) break;
  }
  return step;
}

}  // namespace

void Run::repeat(const Dimension& outer) {
  if (outer.count == 1) return;
  if (dimensions.empty()) {
    if (outer.stride == width && outer.packed_stride == width) {
      width *= outer.count;
      return;
    }
  } else if (Dimension& last = dimensions.back(); outer.stride == last.count * last.stride &&
                                                  outer.packed_stride == last.count * last.packed_stride) {
    last.count *= outer.count;
    return;
  }
  dimensions.push_back(outer);
}

Run Run::slice(std::size_t dimension, std::int64_t first, std::int64_t count) const {
  Run part = *this;
  part.offset += first * dimensions[dimension].stride;
  part.packed_offset += first * dimensions[dimension].packed_stride;
  part.dimensions[dimension].count = count;
  if (count == 1) part.dimensions.erase(&part.dimensions[dimension]);
  return part;
}

std::int64_t Run::blocks() const {
  std::int64_t count = 1;
  for (const Dimension& dimension : dimensions) count *= dimension.count;
  return count;
}

Interval Run::bounds() const {
  Interval bounds{offset, offset + width};
  for (const Dimension& dimension : dimensions) {
    (dimension.stride < 0 ? bounds.begin : bounds.end) += (dimension.count - 1) * dimension.stride;
  }
  return bounds;
}

std::int64_t Run::packed_end() const {
  std::int64_t end = packed_offset + width;
  for (const Dimension& dimension : dimensions) end += (dimension.count - 1) * dimension.packed_stride;
  return end;
}

void clip(const Run& run, std::int64_t limit, const std::function<void(const Run&)>& visit) {
  if (run.packed_offset >= limit) return;
  if (run.packed_end() <= limit) return visit(run);
  if (run.dimensions.empty()) return visit({run.offset, run.packed_offset, limit - run.packed_offset});

  const std::size_t outer = run.dimensions.size() - 1;
  const std::int64_t first_end = run.slice(outer, 0, 1).packed_end();
  const std::int64_t whole =
      first_end > limit ? 0 : (limit - first_end) / run.dimensions[outer].packed_stride + 1;
  if (whole > 0) visit(run.slice(outer, 0, whole));
  clip(run.slice(outer, whole, 1), limit, visit);
}

Layout Layout::contiguous(std::int64_t bytes) {
  Layout layout;
  if (bytes > 0) layout.runs_.push_back({0, 0, bytes});
  layout.size_ = bytes;
  return layout;
}

Layout Layout::repeated(std::int64_t count, std::int64_t stride) const {
  if (count <= 0) return {};
  Layout result = *this;
  for (Run& run : result.runs_) run.repeat({count, stride, size_});
  result.size_ *= count;
  return result;
}

void Layout::append(const Layout& next, std::int64_t offset) {
  for (Run run : next.runs_) {
    run.offset += offset;
    run.packed_offset += size_;
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    if (last != nullptr && last->dimensions.empty() && run.dimensions.empty() &&
        last->offset + last->width == run.offset && last->packed_end() == run.packed_offset) {
      last->width += run.width;
    } else {
      runs_.push_back(std::move(run));
    }
  }
  size_ += next.size_;
}

void Layout::fold() {
  for (std::size_t before = 0; before != runs_.size();) {
    before = runs_.size();
    std::size_t kept = 0;
    for (std::size_t first = 0; first < before; ++kept) {
      const Dimension step = progression(runs_, first);
      runs_[first].repeat(step);
      if (kept != first) runs_[kept] = std::move(runs_[first]);
      first += static_cast<std::size_t>(step.count);
    }
    runs_.resize(kept);
  }
  runs_.shrink_to_fit();
}

}  // namespace mpimedic::guard
