// What a GoogleTest file of an MPI test program includes. Every rank runs every test. A failed EXPECT lets
// the job go on, and fails it in the end; a failed ASSERT ends it at once, since other ranks may be waiting.
//
// Options, beside GoogleTest's:  --host     every kind of memory is host memory
//                                --threads  start MPI with MPI_THREAD_MULTIPLE
#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

#include <functional>

#include "mpi/support/buffer.hpp"
#include "mpi/support/datatype.hpp"
#include "mpi/support/driver.hpp"
#include "mpi/support/trial.hpp"
#include "mpi/support/world.hpp"

// All ranks skip together.
#define SKIP_UNLESS(condition, reason) \
  if (!mpimedic::test::on_all_ranks(condition)) GTEST_SKIP() << (reason)
#define NEEDS_GPU() SKIP_UNLESS(mpimedic::test::driver::wanted(), "needs a GPU on every rank")
#define NEEDS_SIMULATOR() \
  SKIP_UNLESS(mpimedic::test::driver::simulated(), "needs the simulator on every rank")
#define NEEDS(capability)                                                                  \
  SKIP_UNLESS(mpimedic::test::driver::has(mpimedic::test::driver::Capability::capability), \
              "needs " #capability)

namespace mpimedic::test {

// Counts of ints on either side of every MPI's eager limit.
inline constexpr int few = 37;
inline constexpr int many = 17'011;

// Runs the scenario on host memory, and then on several mixes of GPU and host memory. Each of those trials
// must observe what the first did, and write no byte that it left alone.
void expect_same_as_on_host(const std::function<void(Trial&)>& scenario);

// The same, with `few` and with `many` as the count.
void expect_same_as_on_host(const std::function<void(Trial&, int count)>& scenario);

// Whether the buffer holds `bytes` at `offset`, and nothing else in it was written.
testing::AssertionResult holds(const Buffer& buffer, const Bytes& bytes, std::ptrdiff_t offset = 0);
testing::AssertionResult is_untouched(const Buffer& buffer);

}  // namespace mpimedic::test
