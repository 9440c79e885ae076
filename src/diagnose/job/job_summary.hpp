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

// What happened to GPU buffers, in one line. Empty for a job that has used no GPU, unless something is amiss.
// After a failure it is no news that some ranks have not reported.
std::string summary_text(const JobFacts& facts, record::GpuMode mode, bool has_failed = false);

}  // namespace mpimedic::diagnose
