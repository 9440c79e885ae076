// Which of a program's last lines is its reason for giving up.
#include "diagnose/job/stated_reason.hpp"

#include <gtest/gtest.h>

#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

// The reason, after "?" if it is not sure.
std::string reason_in(std::string_view output, std::uint64_t calls_since = 0,
                      std::uint64_t seconds_since = 0) {
  std::vector<WrittenLine> lines;
  for (const std::string_view line : record::split(output, "\n")) {
    const std::size_t indent = line.find_first_not_of(' ');
    lines.push_back({1, calls_since, static_cast<int>(indent), std::string(line.substr(indent))});
  }
  const std::optional<StatedReason> reason = stated_reason(lines, 1 + seconds_since * 1'000'000'000);
  return !reason ? "" : reason->is_sure ? reason->text : '?' + reason->text;
}

TEST(StatedReason, IsTheLastLineThatSaysWhatIsWrong) {
  EXPECT_EQ(reason_in("cannot find a cache\nERROR: no table\nAborting.\nERROR STOP 1"), "ERROR: no table");
  EXPECT_EQ(reason_in("ERROR on proc 0: Lost atoms\nLast command: run 10"), "ERROR on proc 0: Lost atoms");
  EXPECT_EQ(reason_in("Error termination. Backtrace:\n#0  0x7f in ???"), "");
}

TEST(StatedReason, JoinsAHeadingWithItsText) {
  EXPECT_EQ(reason_in("Fatal error:\nThe box is too small\nFor more information, see the manual\n-----"),
            "Fatal error: The box is too small");
  EXPECT_EQ(reason_in("terminate called after throwing an instance of 'Oops'\n  what():  no table"),
            "terminate called after throwing an instance of 'Oops' what():  no table");
}

TEST(StatedReason, IsTheStartOfALongMessageWithOneLabel) {
  EXPECT_EQ(reason_in("[0]PETSC ERROR: --- Error Message ---\n[0]PETSC ERROR: Unable to open file\n"
                      "[0]PETSC ERROR: See the FAQ\n[0]PETSC ERROR: #1 Open()\n[0]PETSC ERROR: #2 main()"),
            "[0]PETSC ERROR: Unable to open file");
}

TEST(StatedReason, IsNoWarningAndNoNumericalError) {
  for (const char* line :
       {"WARNING: cannot pin threads", "ERROR: no cache, continuing", "step 7: error = 1.5e-3",
        "L2 error 0.002", "12 passed, 0 failed", "terror strikes"})
    EXPECT_EQ(reason_in(line), "") << line;
}

TEST(StatedReason, IsUnsureOnceTheProgramHasGoneOn) {
  EXPECT_EQ(reason_in("ERROR: no table\nsolving step 1"), "?ERROR: no table");
  EXPECT_EQ(reason_in("ERROR: no table", 1), "?ERROR: no table");
  EXPECT_EQ(reason_in("ERROR: no table", 0, 2), "?ERROR: no table");
  EXPECT_EQ(reason_in("ERROR: no table", 0, 60), "");
}

TEST(StatedReason, IsAnExceptionWithTheProgramsOwnLine) {
  const std::string traceback =
      "Traceback (most recent call last):\n  File \"a.py\", line 3, in load\n    open_it()\n    ~~~~~~~^^\n"
      "  File \"/usr/lib/python3.13/gzip.py\", line 61, in open\n    x = y\nOSError: bad magic";
  EXPECT_EQ(reason_in(traceback), "OSError: bad magic at a.py:3 (load)");
  EXPECT_EQ(reason_in(traceback, 0, 10), "OSError: bad magic at a.py:3 (load)");
  EXPECT_EQ(reason_in(traceback, 2), "?OSError: bad magic at a.py:3 (load)");
  EXPECT_FALSE(reason_in("Exception ignored in: <function f>\n" + traceback).starts_with("OSError"));
}

}  // namespace
}  // namespace mpimedic::diagnose
