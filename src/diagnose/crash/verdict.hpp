// What a crash means.
#pragma once

#include <string>
#include <string_view>

#include "diagnose/crash/crash_facts.hpp"
#include "diagnose/finding.hpp"

namespace mpimedic::diagnose {

// The summary holds no address, so that it is the same on ranks that died alike.
struct Verdict {
  std::string_view cause;
  Confidence confidence;
  std::string summary;
};

Verdict verdict_on(const CrashFacts& facts);

}  // namespace mpimedic::diagnose
