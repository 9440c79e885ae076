#!/usr/bin/env python3
"""`explain --job` with stand-ins for scontrol and sacct, for what a test cannot make a real Slurm say."""
import json
import unittest

from support import InScratchDirectory

KILLED = "mpirun noticed that process rank 1 with PID 7 on node n1 exited on signal 9 (Killed).\n"


class ExplainJob(InScratchDirectory):
    def setUp(self) -> None:
        super().setUp()
        self.script("bin/scontrol", "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1")
        self.script("bin/sacct", "cat accounts")

    def account(self, state: str, step_state: str = "FAILED", output: str = "") -> None:
        self.write("accounts", "JobID|JobIDRaw|State|ExitCode|End|NodeList|WorkDir|StdOut|JobName\n"
                               f"42|42|{state}|0:9|2020-01-01T00:00:00|n[07-09]|{self.here}|{output}|a|b\n"
                               f"42.0|42.0|{step_state}|0:9|||||app\n")

    def verdicts(self, arguments: str = "--job 42") -> list[tuple[str, str]]:
        findings = json.loads(self.mpimedic("explain --json " + arguments).stdout)["findings"]
        return [(finding["cause"], finding["confidence"]) for finding in findings]

    def test_slurm_decides_what_the_output_leaves_open(self) -> None:
        self.write("slurm-42.out", KILLED)
        guesses = self.verdicts("slurm-42.out")
        self.assertEqual(guesses[0], ("out-of-memory", "possible"))
        for states, cause in ((["OUT_OF_MEMORY"], "out-of-memory"),
                              (["FAILED", "OUT_OF_MEMORY"], "out-of-memory"),
                              (["TIMEOUT"], "time-limit"),
                              (["NODE_FAIL"], "node-failure"), (["PREEMPTED"], "killed")):
            self.account(*states)
            self.assertEqual(self.verdicts(), [(cause, "certain")])
        self.account("FAILED")
        self.assertEqual(self.verdicts(), guesses)

    def test_a_proven_fault_comes_before_the_time_limit(self) -> None:
        self.write("a|b-n07.log", "./app: error while loading shared libraries: libmpi.so.40: "
                                  "cannot open shared object file: No such file or directory\n")
        self.account("TIMEOUT", output="%x-%N.log")
        self.start("touch", "-d", "2020-01-01", "a|b-n07.log")
        self.assertEqual([cause for cause, _ in self.verdicts()], ["missing-library", "time-limit"])

    def test_the_patterns_of_newer_slurms_are_filled_in(self) -> None:
        self.write("7-02-sABC.log", KILLED)
        self.script("bin/scontrol", "echo JobId=42 ArrayJobId=40 ArrayTaskId=17 JobState=FAILED Restarts=2 "
                                    f"SLUID=sABC; echo WorkDir={self.here}; echo StdOut=%b-%2r-%S.log")
        self.write("accounts", "")
        self.assertEqual(self.verdicts("--job 40_17")[0], ("out-of-memory", "possible"))

    def test_a_later_jobs_output_is_read_only_if_named(self) -> None:
        self.write("out.txt", KILLED)
        self.account("FAILED", output="out.txt")
        result = self.mpimedic("explain --job 42")
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn("written after the job had ended", result.stderr)
        self.assertEqual(self.verdicts("--job 42 out.txt")[0][0], "out-of-memory")

    def test_without_a_record_the_usual_file_is_read_alone(self) -> None:
        self.script("bin/sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1")
        result = self.mpimedic("explain", MPIMEDIC_JOB="42")
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, "scontrol: .*Invalid job id.*sacct: .*storage is disabled")
        self.write("slurm-42.out", KILLED)
        self.assertEqual(self.verdicts()[0], ("out-of-memory", "possible"))

    def test_what_is_no_id_never_reaches_slurm(self) -> None:
        self.script("bin/scontrol", "touch asked")
        for text in ("--all", "1,2", "1_", "1_2_3", "99999999999"):
            self.assertIn("is not the id of a Slurm job", self.mpimedic(f"explain --job={text}").stderr)
        self.assertFalse((self.here / "asked").exists())


if __name__ == "__main__":
    unittest.main()
