// Which MPI, scheduler and GPU a text speaks of.
#pragma once

#include <functional>

#include "diagnose/rules/rule_book.hpp"

namespace mpimedic::diagnose {

// Fills in what `known` leaves open. `captures_of` is empty for a test that did not match.
Setup complete_setup(const RuleBook& book, Setup known,
                     const std::function<std::optional<Captures>(const LineTest&)>& captures_of);

// Whether `name` is one of the setup's signs, or is "mpi:ID", "scheduler:ID" or "gpu:ID" for it.
bool has_sign(const Setup& setup, std::string_view name);

}  // namespace mpimedic::diagnose
