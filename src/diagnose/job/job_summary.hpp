// The facts of a live job, in words. Texts carry no "mpimedic: " and no newline.
#pragma once

#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/job/job_facts.hpp"
#include "record/settings.hpp"

namespace mpimedic::diagnose {

// "ranks 0-3: TEXT", or only the text where no rank is known.
std::string attributed_text(const Message& message);

// Each text was shown when its first rank sent it. These add the ranks that followed, and what was omitted.
std::vector<std::string> folded_texts(const JobFacts& facts);

// What happened to GPU buffers, in one line.
std::string summary_text(const JobFacts& facts, record::GpuMode mode);

}  // namespace mpimedic::diagnose
