"""`run` and `inspect` name the rank that holds a job up, and leave a healthy job alone."""
import os
import re
import signal
import socket
import unittest
from pathlib import Path

from live_job import LAUNCH, PROGRAMS, WATCHFUL, LiveJobTest, place, stack_of
from report_schema import valid_report
from scratch import BUILD, SIMULATOR
from two_nodes import BOTH_NODES, IN_CLUSTER, set_up_two_nodes

PROGRAM = PROGRAMS / "standstill"
JOB = f"{LAUNCH} {PROGRAM}"


def at(function: str, mark: str = "") -> tuple[str, str, int]:
    return place("standstill.c", function, mark)


class Common(LiveJobTest):
    def test_an_endless_loop_leads_and_its_victims_share_a_stack(self) -> None:
        job = f'"$MPIEXEC" -n 4 {PROGRAM} iterate'
        report = self.run_to_its_end(job)
        self.assert_suspect(report, 1, "^computing$", at("iterate"))
        self.assertEqual([stack["ranks"] for stack in report["stacks"]], ["1", "0,2-3"])
        self.assertEqual(stack_of(report, 3), [("MPI_Barrier", "", 0), at("main", "barrier")])
        with self.job(f"{job}; exit", 4) as script:
            self.assertEqual(self.inspect(self.pid_of(2), 1)["stacks"], report["stacks"])
            lines = self.shell(f"mpimedic inspect --watch 1 {script.pid}").stdout.splitlines()
            self.assertEqual(lines[0], "4 ranks on 1 node:")
            self.assertRegex(lines[1], r"^hang \(possible\): rank 1 is computing in iterate")
            self.assertRegex(lines[2], rf"suspect: +rank 1 on {socket.gethostname()}, pid {self.pid_of(1)}: "
                                       rf"computing, at .*standstill.c:{at('iterate')[2]} \(iterate\)")
            self.assertNotIn("--hang-after", "".join(lines))

    def test_a_job_that_exchanges_is_healthy(self) -> None:
        self.assert_healthy(f"{JOB} exchange")

    def test_a_stopped_rank_is_named_and_its_job_ended(self) -> None:
        with self.job(f"mpimedic run {WATCHFUL} --report report.json -- {JOB} exchange") as run:
            os.kill(self.pid_of(1), signal.SIGSTOP)
            self.assertEqual(run.wait(120), 124)
        report = self.report()
        self.assertIn("rank 1 is not responding", report["findings"][0]["summary"])
        self.assertEqual([(one["rank"], one["state"]) for one in report["suspects"]],
                         [(1, "stopped by a signal")])
        self.assertIn("kill -CONT", report["findings"][0]["fixes"][0]["text"])


class States(LiveJobTest):
    def test_computing(self) -> None:
        for way in "iterate", "iterate_late":
            self.assert_all_find(f"{JOB} {way}", 1, "^computing$", at("iterate"))

    def test_on_a_lock(self) -> None:
        for way in "relock", "relock_in_thread":
            self.assert_all_find(f"{JOB} {way}", 1, "^blocked on a lock$", at("relock"))

    def test_reading_standard_input(self) -> None:
        self.assert_all_find(f"{JOB} ask_user", 0, "^reading standard input$", at("ask_user"))

    def test_in_a_system_call(self) -> None:
        self.assert_all_find(f"{JOB} open_pipe", 1, "^blocked in open$", at("open_pipe"))

    def test_waiting_for_a_simulated_gpu(self) -> None:
        self.env.update(SIMULATOR)
        self.assert_all_find(f"{JOB} await_gpu", 1, "^waiting for the GPU$", at("await_gpu"))

    def test_alone_in_a_call_on_a_file(self) -> None:
        self.assert_all_find(f"{JOB} extend_alone", 1, "^waiting in MPI_File_set_size$", at("extend_alone"))

    def test_at_a_time_limit(self) -> None:
        # Ranks need the usual moment between SIGTERM and SIGKILL.
        self.env = {name: value for name, value in self.env.items() if "sigkill_timeout" not in name}
        with self.job(f"exec mpimedic run --report report.json -- {JOB} iterate") as run:
            # A rank that has stood still for less than three seconds is not worth the delay.
            self.assertEqual(self.shell(f"mpimedic inspect --watch 4 {run.pid}").returncode, 1)
            run.terminate()
            run.wait(120)
        self.assert_suspect(self.report(), 1, "^computing$", at("iterate"))

    def test_a_deadlock_is_proven_only_with_the_guard(self) -> None:
        self.script("bin/with-pid", 'echo $$ >pid.${PMI_RANK:-$OMPI_COMM_WORLD_RANK}; exec "$@"')
        for before, confidence in ("", "possible"), ("mpimedic run --", "certain"):
            with self.job(f"{before} {LAUNCH} with-pid {PROGRAMS}/hang all_receive") as launcher:
                self.succeeds("until grep -q READY log; do sleep 0.1; done")
                finding, = self.inspect(launcher.pid, 1)["findings"]
                self.assertEqual(finding["confidence"], confidence)
                self.assertIn("MPI_Recv", finding["summary"])

    def test_healthy_jobs_that_look_like_those(self) -> None:
        for way in "uneven_steps", "compute_alone", "poll_for_work", "write_alone", "wait_for_writer":
            with self.subTest(way):
                self.assert_healthy(f"{JOB} {way}")


class Harmless(LiveJobTest):
    def test_system_calls_and_signals_are_undisturbed_even_if_inspect_is_killed(self) -> None:
        with self.job(f"{JOB} notice_tracing") as launcher:
            self.inspect(launcher.pid, 0)
            self.succeeds(f"for time in $(seq 0.02 0.01 0.25); do timeout -s KILL $time "
                          f"mpimedic inspect {launcher.pid}; done; true")
            for rank in 0, 1:
                self.assertIn("TracerPid:\t0\n", Path(f"/proc/{self.pid_of(rank)}/status").read_text())
            self.release(launcher)

    def test_a_long_read_is_not_cut_short(self) -> None:
        with self.job(f"{JOB} read_blocks") as launcher:
            for _ in range(3):
                self.inspect(launcher.pid, 0)
            self.release(launcher)

    def test_a_rank_that_rewrites_a_file_or_waits_for_a_writer_is_not_killed(self) -> None:
        for way in "write_alone", "wait_for_writer":
            with self.job(f"mpimedic run --hang-after 1 --kill-on-hang -- {JOB} {way}") as run:
                self.succeeds("sleep 4")
                self.release(run)

    def test_a_stopped_rank_stays_stopped(self) -> None:
        with self.job(f"{JOB} exchange") as launcher:
            os.kill(self.pid_of(1), signal.SIGSTOP)
            report = self.inspect(launcher.pid, 1)
            self.assertEqual([(one["rank"], one["state"]) for one in report["suspects"]],
                             [(1, "stopped by a signal")])
            self.assertIn("State:\tT", Path(f"/proc/{self.pid_of(1)}/status").read_text())
            os.kill(self.pid_of(1), signal.SIGCONT)
            self.release(launcher)

    def test_what_is_no_job_is_refused(self) -> None:
        for arguments, cause in (("", "needs either"), ("x1", "not a process id"),
                                 ("99999999", "no process 99999999"),
                                 ("$$", "found no MPI rank"), ("--watch 0 $$", "from 1 to")):
            done = self.shell(f"mpimedic inspect {arguments}; exit")
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(cause, done.stderr)


class Forbidden(LiveJobTest):
    BLIND = str(BUILD / "mpi/without_ptrace")

    def test_the_guard_tells_who_waits(self) -> None:
        with self.job(f"mpimedic run -- {JOB} iterate") as run:
            report = self.inspect(run.pid, 1, self.BLIND)
        self.assertEqual([(one["rank"], one["pid"]) for one in report["suspects"]], [(1, self.pid_of(1))])
        self.assertIn("SYS_PTRACE", str(report["findings"][0]["evidence"]))

    def test_proc_tells_of_a_lock(self) -> None:
        with self.job(f"{JOB} relock") as launcher:
            self.assert_suspect(self.inspect(launcher.pid, 1, self.BLIND), 1, "on a lock", at("relock"))

    def test_a_healthy_job_gets_no_finding(self) -> None:
        for before, status in ("mpimedic run --", 0), ("", 2):
            with self.job(f"{before} {JOB} exchange") as launcher:
                self.assertIn("SYS_PTRACE", str(self.inspect(launcher.pid, status, self.BLIND)["notes"]))
                self.release(launcher)

    def test_run_still_names_the_rank(self) -> None:
        self.shell(f"{self.BLIND} mpimedic run {WATCHFUL} --report report.json -- {JOB} iterate")
        self.assertEqual([(one["rank"], one["pid"]) for one in self.report()["suspects"]],
                         [(1, self.pid_of(1))])


class TwoNodes(LiveJobTest):
    def test_both_commands_reach_the_other_node(self) -> None:
        set_up_two_nodes(self)
        # What a real ssh starts is no descendant of it.
        (self.here / "ssh").rename(self.here / "enter")
        self.script("ssh", f'("{self.here}/enter" "$@" <&0 &) | cat')
        job = f"{LAUNCH} {BOTH_NODES} {PROGRAM} iterate"
        self.script("inspected", f"""{job} >log 2>&1 &
            until [ -s pid.0 ] && [ -s pid.1 ]; do sleep 0.1; kill -0 $! || exit; done
            mpimedic inspect --json $!; kill $! $(cat pid.*); wait""")
        for command in "./inspected", f"mpimedic run {WATCHFUL} --report /dev/stdout -- {job}":
            self.clear()
            text = self.shell(f"{IN_CLUSTER} {command}").stdout
            report = valid_report(re.findall(r"^\{$.*?^\}$", text, re.MULTILINE | re.DOTALL)[0])
            self.assert_suspect(report, 1, "^computing$", at("iterate"))
            self.assertEqual((report["suspects"][0]["host"], len(report["stacks"])), ("10.9.0.2", 2))
        self.assertIn("inspect-node", (self.here / "remote-commands").read_text())


if __name__ == "__main__":
    unittest.main()
