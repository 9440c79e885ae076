// The counts behind hang reports, without MPI.
#include "guard/watch/traffic.hpp"

#include <gtest/gtest.h>

namespace mpimedic::guard::watch {
namespace {

struct Pattern {
  int communicators, peers, tags;
};

// Whether each channel has counted its own two messages.
bool counts_all(const Pattern& pattern, Key first_handle, Key handle_step) {
  bool counted = true;
  for (const std::uint64_t expected : {1, 2}) {
    for (int i = 0; i < pattern.communicators * pattern.peers * pattern.tags; ++i) {
      const Key comm = first_handle + i / (pattern.peers * pattern.tags) * handle_step;
      counted &=
          count_message(comm, i / pattern.tags % pattern.peers, i % pattern.tags, &Channel::sent) == expected;
    }
  }
  for (int i = 0; i < pattern.communicators; ++i) {
    const Key comm = first_handle + i * handle_step;
    forget_communicator(&comm);
  }
  return counted;
}

// MPICH numbers its communicators, and Open MPI's are addresses.
TEST(Traffic, CountsAFewHundredChannelsOfAnyRegularPattern) {
  for (const Pattern pattern :
       {Pattern{1, 400, 1}, {1, 1, 400}, {1, 26, 15}, {20, 1, 20}, {20, 20, 1}, {12, 6, 5}, {200, 2, 1}}) {
    SCOPED_TRACE(testing::Message() << pattern.communicators << " x " << pattern.peers << " x "
                                    << pattern.tags);
    EXPECT_TRUE(counts_all(pattern, 0x84000000, 1));
    EXPECT_TRUE(counts_all(pattern, 0x5a3c12a0, 0x160));
  }
}

}  // namespace
}  // namespace mpimedic::guard::watch
