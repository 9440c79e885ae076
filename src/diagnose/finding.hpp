// The one form in which every command says what is wrong.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "diagnose/rank_set.hpp"

namespace mpimedic::diagnose {

enum class Confidence { certain, likely, possible };

struct Evidence {
  std::string file;
  std::uint64_t line = 0;  // 0 where the source has no line numbers
  std::string text;
};

struct Fix {
  std::string text;
  bool verified = false;  // mpimedic has tried it on this setup
};

struct Finding {
  std::string cause;
  Confidence confidence = Confidence::possible;
  std::string summary;
  RankSet ranks;
  std::vector<Evidence> evidence;
  std::vector<Fix> fixes;
};

}  // namespace mpimedic::diagnose
