// A vendor's library, and its functions, which are looked up at their first use.
#pragma once

#include <atomic>
#include <span>
#include <string>
#include <type_traits>

#include "record/lazy_symbol.hpp"

namespace mpimedic::device {

// What a function gives if this version of the library lacks it. No vendor uses it, and all use 0 for
// success.
inline constexpr int no_such_call = -1;

class Library {
 public:
  // Null if it does not know the code.
  using ErrorName = const char* (*)(int code);

  // The stem is how the names of its files begin. The faults are codes that every call gives after one on the
  // GPU.
  constexpr Library(const char* stem, ErrorName error_name, std::span<const int> kernel_faults)
      : stem_(stem), error_name_(error_name), kernel_faults_(kernel_faults) {}

  // Looks among the loaded libraries, and keeps it loaded from then on. Python's wheels change the soname, so
  // any file with the stem will do.
  bool attach(const char* soname = nullptr);
  bool is_attached() const { return handle_ != nullptr; }
  // Gives null, or why it cannot be loaded.
  const char* load(const char* soname);

  void* find(const char* symbol) const;
  // The file that has the symbol.
  std::string file_of(const char* symbol) const;
  [[noreturn]] void throw_error(const char* call, int code) const;

 private:
  const char* stem_;
  ErrorName error_name_;
  std::span<const int> kernel_faults_;
  std::atomic<void*> handle_{nullptr};
};

template <Library& library, class Signature>
class Function;

template <Library& library, class Result, class... Parameters>
class Function<library, Result(Parameters...)> {
 public:
  constexpr explicit Function(const char* name) : name_(name) {}

  const char* name() const { return name_; }

  Result try_call(Parameters... arguments) const {
    const auto function =
        reinterpret_cast<Result (*)(Parameters...)>(symbol_.get([this] { return library.find(name_); }));
    if (function != nullptr) return function(arguments...);
    if constexpr (std::is_integral_v<Result>) return no_such_call;
    return Result();
  }

  // A failed MPI call leaves its peers waiting, so a failure that may pass gets a second try.
  int try_twice(Parameters... arguments) const {
    const int result = try_call(arguments...);
    return result == 0 ? result : try_call(arguments...);
  }

  void operator()(Parameters... arguments) const { check(try_twice(arguments...)); }

  void check(int result) const {
    if (result != 0) library.throw_error(name_, result);
  }

 private:
  const char* name_;
  record::LazySymbol symbol_;
};

}  // namespace mpimedic::device
