// Turns the table into the profile that --gpu=auto follows.
#pragma once

#include "check/checkup.hpp"
#include "record/profile.hpp"

namespace mpimedic::check {

// The sizes of the cells that are right wherever they were run, and faster than staged in all those places.
record::Profile profile_of(const Checkup& checkup, std::string_view key);

// One for each key that the guard has named, also where nothing passes: that takes back an earlier proof.
// Sets `profiles` and `passed_through`, or adds a note.
void write_profiles(Checkup& checkup, const std::string& directory);

}  // namespace mpimedic::check
