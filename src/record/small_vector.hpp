// A vector that allocates nothing for its first few elements.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

namespace mpimedic::record {

template <class Element, std::size_t few>
class SmallVector {
 public:
  Element* data() { return many_.empty() ? few_.data() : many_.data(); }
  const Element* data() const { return many_.empty() ? few_.data() : many_.data(); }
  std::size_t size() const { return used_ + many_.size(); }
  bool empty() const { return size() == 0; }

  Element* begin() { return data(); }
  Element* end() { return data() + size(); }
  const Element* begin() const { return data(); }
  const Element* end() const { return data() + size(); }
  Element& operator[](std::size_t index) { return data()[index]; }
  const Element& operator[](std::size_t index) const { return data()[index]; }
  Element& front() { return *begin(); }
  const Element& front() const { return *begin(); }
  Element& back() { return *(end() - 1); }
  const Element& back() const { return *(end() - 1); }

  // After this, `push_back` cannot fail up to that size.
  void reserve(std::size_t count) {
    if (count > few) many_.reserve(count);
  }

  void push_back(Element element) {
    if (many_.empty() && used_ < few) {
      few_[used_++] = std::move(element);
      return;
    }
    if (many_.empty()) {
      many_.reserve(few + 1);
      std::ranges::move(few_, std::back_inserter(many_));
      used_ = 0;
    }
    many_.push_back(std::move(element));
  }

  void grow_to(std::size_t count) {
    reserve(count);
    while (size() < count) push_back({});
  }

  void erase(Element* element) {
    std::move(element + 1, end(), element);
    if (many_.empty()) {
      few_[--used_] = {};
    } else {
      many_.pop_back();
    }
  }

  void clear() {
    while (!empty()) erase(end() - 1);
  }

  bool operator==(const SmallVector& other) const { return std::ranges::equal(*this, other); }

 private:
  std::array<Element, few> few_{};
  std::size_t used_ = 0;  // of `few_`, whose elements all move to `many_` when there is one more
  std::vector<Element> many_;
};

}  // namespace mpimedic::record
