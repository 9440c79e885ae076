// The functions of the C library that the guard stands in front of.
#pragma once

#include <dlfcn.h>

#include "record/lazy_symbol.hpp"

namespace mpimedic::guard::crash {

template <class Function>
Function* next_in_libc(const record::LazySymbol& symbol, const char* name) {
  return reinterpret_cast<Function*>(symbol.get([name] { return dlsym(RTLD_NEXT, name); }));
}

}  // namespace mpimedic::guard::crash
