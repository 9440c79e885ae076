#include "unit/explain/support.hpp"

namespace explain_test {
namespace {

std::string clue(int weight, const std::string& condition) {
  return "[[cause.clue]]\nweight = " + std::to_string(weight) + '\n' + condition + '\n';
}

TEST(Weigh, CluesAddUpAndCountOnce) {
  const Rules rules = rules_of(cause("a", 50, "match = 'smoke'") + clue(40, "match = 'heat'") +
                               clue(95, "match = 'flames'") + clue(-40, "match = 'drill'"));
  EXPECT_EQ(verdict(rules, "smoke\nsmoke\nsmoke"), "a possible");
  EXPECT_EQ(verdict(rules, "smoke\nheat"), "a likely");
  EXPECT_EQ(verdict(rules, "flames"), "a certain");
  EXPECT_EQ(verdict(rules, "flames\ndrill"), "a possible");
  EXPECT_EQ(verdict(rules, "smoke\ndrill"), "");
}

TEST(Weigh, AWarningCountsOnlyIfTheJobFailed) {
  const Rules rules = rules_of("[[sign]]\nid = 'failed'\nmatch = 'gave up'\n" +
                               cause("a", 70, "match = 'low fuel'\nwith = 'failed'") +
                               "[[harmless]]\nmatch = 'low (fuel|tide)'\nnote = 'fine'\n");
  EXPECT_EQ(verdict(rules, "low fuel"), "");
  EXPECT_EQ(diagnose(rules, "low fuel").harmless.at(0).note, "fine");
  EXPECT_EQ(verdict(rules, "low fuel\nBus error"), "a likely");
  EXPECT_EQ(diagnose(rules, "low fuel", {.failed = true}).findings.size(), 1U);
  EXPECT_TRUE(diagnose(rules, "low fuel\ngave up").findings.at(0).harmless.empty());
  EXPECT_EQ(diagnose(rules, "low tide\nlow fuel\ngave up").findings.at(0).harmless.at(0).line.line, 1U);
}

TEST(Weigh, AJobThatStartsAfterACauseAndFinishesHasOutlivedIt) {
  const Rules rules =
      rules_of("[[sign]]\nid = 'at-work'\nmatch = 'step'\n[[sign]]\nid = 'finished'\nmatch = 'done'\n" +
               cause("fatal", 95, "match = 'flames'") +
               cause("lasting", 95, "match = 'drag'", "job_may_finish = true"));
  EXPECT_EQ(verdict(rules, "flames\nstep\ndone"), "fatal possible");
  EXPECT_EQ(verdict(rules, "step\nflames\ndone"), "fatal certain");
  EXPECT_EQ(verdict(rules, "flames\nstep"), "fatal certain");
  EXPECT_EQ(verdict(rules, "flames\ndone"), "fatal certain");
  EXPECT_EQ(verdict(rules, "drag\nstep\ndone"), "lasting certain");
}

TEST(Weigh, ConditionsNarrowAClue) {
  const Rules rules = rules_of(
      "[[sign]]\nid = 'rain'\nmatch = 'rain'\n[[sign]]\nid = 'snow'\nmatch = 'snow'\n[[sign]]\nid = "
      "'roof'\nmatch = 'roof'\n" +
      cause("wet", 70, "match = 'puddle'\nunless = 'painted'\nwith = 'rain|snow'\nwithout = 'roof'") +
      cause("near", 70, "match = 'crack'\nnear = 'wall'\nwithin = 2"));
  EXPECT_EQ(verdict(rules, "puddle"), "");
  EXPECT_EQ(verdict(rules, "puddle\nsnow"), "wet likely");
  EXPECT_EQ(verdict(rules, "painted puddle\nsnow"), "");
  EXPECT_EQ(verdict(rules, "puddle\nsnow\nroof"), "");
  EXPECT_EQ(verdict(rules, "crack\n.\n.\nwall"), "");
  EXPECT_EQ(verdict(rules, "crack\n.\n.\nwall\n.\ncrack"), "near likely");
}

TEST(Weigh, ACauseExplainsItsSymptomAway) {
  const Rules rules = rules_of(cause("root", 65, "match = 'hint'", "explains = 'symptom'") +
                               clue(95, "match = 'proof'") + cause("symptom", 95, "match = 'fever'"));
  EXPECT_EQ(verdict(rules, "fever"), "symptom certain");
  EXPECT_EQ(verdict(rules, "fever\nhint"), "root likely, symptom possible");
  EXPECT_EQ(verdict(rules, "fever\nproof"), "root certain");
}

TEST(Weigh, TheFirstFailureLeadsAndRivalsCostConfidence) {
  const Rules rules = rules_of(cause("a", 92, "match = 'alpha'") + cause("b", 95, "match = 'beta'") +
                               cause("c", 70, "match = 'gamma'") + cause("d", 65, "match = 'gamma ray'"));
  EXPECT_EQ(verdict(rules, "alpha\nbeta"), "a likely, b likely");
  EXPECT_EQ(verdict(rules, "beta\nalpha"), "b likely, a likely");
  EXPECT_EQ(verdict(rules, "beta\ngamma"), "b certain, c likely");
  EXPECT_EQ(verdict(rules, "gamma ray"), "c possible, d possible");
}

TEST(Weigh, SummariesTakeCaptures) {
  const Rules rules =
      rules_of(cause("a", 70, "match = 'lacks( (?P<file>\\S+))?'\nsummary = 'no {file}'", "confirm = 'ldd'"));
  EXPECT_EQ(diagnose(rules, "LACKS libX.so").findings.at(0).summary, "no libX.so");
  EXPECT_EQ(diagnose(rules, "lacks").findings.at(0).summary, "a");
  EXPECT_EQ(diagnose(rules, "lacks").findings.at(0).confirm, "ldd");
}

TEST(Weigh, OwnFindingsAreTakenOverAndOwnLinesAreNoEvidence) {
  const Rules rules = rules_of(cause("a", 95, "match = 'alpha'"));
  const std::string own =
      "mpimedic: new-cause (likely), ranks 0-3,7: it broke: badly\nmpimedic:   evidence: alpha\n";
  EXPECT_EQ(verdict(rules, own), "new-cause likely");
  const Finding finding = diagnose(rules, "alpha\n" + own).findings.at(0);
  EXPECT_EQ(finding.summary, "it broke: badly");
  EXPECT_EQ(finding.ranks.ranges(), "0-3,7");
}

}  // namespace
}  // namespace explain_test
