#!/usr/bin/env python3
"""srun, sbatch and `explain --job` on a real Slurm."""
import json
import re
import subprocess
import unittest
from typing import Any

from slurm_cluster import Cluster, enter_namespaces, output_of, wait_until
from support import BUILD, MPIMEDIC, InScratchDirectory, rank_program

SRUN = "srun --mpi=pmix"


def setUpModule() -> None:
    cluster = Cluster()
    unittest.addModuleCleanup(cluster.stop)
    try:
        cluster.start()
    except TimeoutError as error:
        raise TimeoutError(cluster.logs()) from error


class Srun(InScratchDirectory):
    def test_a_job_that_dies_alone_runs_under_run_and_exec(self) -> None:
        alone = self.start(*SRUN.split(), "-K", "-n2", rank_program(), "device")
        self.assertIn("Segmentation fault", alone.stderr)
        self.assert_staged(self.succeeds(f"run {SRUN} -K -n2 --export=ALL {rank_program()} device"))
        guarded = self.start(*SRUN.split(), "-n2", MPIMEDIC, "exec", rank_program(), "device")
        self.assertIn("received OK", guarded.stdout)

    def test_labels_go_with_their_records(self) -> None:
        for options, variables in (("-ln11", {}), ("--ntasks=2", {"SLURM_LABELIO": "1"})):
            result = self.succeeds(f"run {SRUN} {options} {rank_program()} device", **variables)
            self.assertIn("1: received OK", result.stdout)
            self.assertRegex(result.stderr,
                             r"\Ampimedic: \d+ ranks on [^\n]*\nmpimedic: staged 2 MPI calls[^\n]*\n\Z")

    def test_check_goes_through_srun_and_finds_its_protocol(self) -> None:
        self.env.update(MPIMEDIC_PROFILES=f"{self.here}/profiles", LD_LIBRARY_PATH=f"{BUILD}/sim")
        report = json.loads(self.mpimedic(f"check --json {SRUN} -l -n2 {rank_program()}").stdout)
        self.assertEqual({cell["result"] for cell in report["cells"] if cell["memory"] == "host"}, {"ok"})
        self.assertNotIn("not-tested", {cell["result"] for cell in report["cells"]})
        self.assertEqual(len(report["profiles"]), 1)
        self.assertEqual(output_of("squeue", "--noheader").strip(), "")

        report = json.loads(self.mpimedic(f"check --json srun -n2 {rank_program()}").stdout)
        self.assertEqual(report["findings"][0]["cause"], "launcher-mismatch")
        self.assertEqual(report["env"], ["# give the launcher --mpi=pmix"])

    def test_multi_prog(self) -> None:
        self.write("tasks", f"# ranks\r\n0 {rank_program()} device\r\n1 {rank_program()} \\\r\n managed\r\n")
        self.assert_staged(self.succeeds(f"run {SRUN} -n 2 --multi-prog tasks"))
        self.write("tasks", "0,2 printf '<%s>' 'a  b' %t/%o\n*\tprintf x%t\\ y\n")
        line = "srun -ln3 --multi-prog tasks more"
        alone = sorted(self.start(*line.split()).stdout.splitlines())
        self.assertEqual(alone, ["0: <a  b><0/0><more>", "1: x1 y", "2: <a  b><2/1><more>"])
        self.assertEqual(sorted(self.succeeds("run " + line).stdout.splitlines()), alone)
        self.assert_no_copy_is_left()

    def test_output_to_a_file_is_the_programs_own(self) -> None:
        result = self.succeeds(f"run --require-gpu {SRUN} -n2 -o out.%t {rank_program()} device")
        self.assertIn("mpimedic: staged 2 MPI calls", result.stderr)
        self.assertEqual((self.here / "out.1").read_text(), "received OK\n")

    def test_without_the_environment_that_file_holds_lines_for_people(self) -> None:
        kept = "--export=LD_LIBRARY_PATH,OMPI_ALLOW_RUN_AS_ROOT,OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"
        result = self.succeeds(f"run {SRUN} {kept} -n2 -o out.%t {rank_program()} device")
        self.assertIn("no rank that started MPI has reached `run`", result.stderr)
        text = (self.here / "out.1").read_text()
        self.assertIn("received OK", text)
        self.assertIn("mpimedic: rank 1: ", text)
        self.assertNotIn("mpimedic@", text)

    def test_the_program_and_its_status_are_those_of_srun_alone(self) -> None:
        self.script("only-here", "exit 7")
        self.assertEqual(self.start("srun", "only-here").returncode, 7)
        self.assertEqual(self.mpimedic("run srun only-here").returncode, 7)
        self.assertEqual(self.mpimedic("run srun ./missing").returncode, 127)

    def test_the_grammar_agrees_with_srun_on_every_option_of_its_help(self) -> None:
        names = set(re.findall(r"^\s+(?:(-\w), )?(--[\w-]+)", output_of("srun", "--help"), re.MULTILINE))
        self.assertGreater(len(names), 80)
        for option in sorted({name for pair in names for name in pair if name}):
            with self.subTest(option):
                takes_value = "requires an argument" in self.start("srun", option).stderr
                result = self.mpimedic(f"run --dry-run srun {option} first second")
                if option in ("--bcast", "--container", "--multi-prog"):
                    self.assertEqual(result.returncode, 125)
                else:
                    program = "second\n" if takes_value else "first second\n"
                    self.assertEqual(result.stdout.split(" -- ")[-1], program, result.stderr)


class Batch(InScratchDirectory):
    def submit(self, options: str, body: str) -> str:
        self.script("job", body)
        result = self.start("sbatch", "--parsable", *options.split(), "job")
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout.strip()

    def wait_for(self, job: str, state: str) -> None:
        wait_until(lambda: f"JobState={state}" in output_of("scontrol", "show", "job", job)
                   and state in output_of("sacct", "-Xj", job, "--format=State%30"), f"{job} to be {state}")

    def explain(self, job: str, **variables: str) -> tuple[subprocess.CompletedProcess[str], Any]:
        result = self.mpimedic(f"explain --json --job {job}", **variables)
        return result, json.loads(result.stdout)["findings"] if result.stdout else None

    def test_a_healthy_job(self) -> None:
        job = self.submit("-n2", f"{MPIMEDIC} run {SRUN} {rank_program()} device")
        self.wait_for(job, "COMPLETED")
        self.assertIn("staged 2 MPI calls", (self.here / f"slurm-{job}.out").read_text())
        result, findings = self.explain(job)
        self.assertEqual((result.returncode, findings), (0, []))

    def test_a_crash_is_found_in_files_with_patterns(self) -> None:
        job = self.submit("-n2 -J app -o %x-%5j.%N.out -e %u.%J.err", f"{SRUN} -K {rank_program()} device")
        self.wait_for(job, "FAILED")
        result, findings = self.explain(job)
        self.assertEqual(result.stderr.count("mpimedic: reading "), 2, result.stderr)
        self.assertIn("gpu", findings[0]["cause"])

    def test_a_time_limit_even_if_the_output_is_silent(self) -> None:
        silent = self.submit("--time=1 -o /dev/null", "sleep 600")
        job = self.submit("--time=1 -n2", f"{MPIMEDIC} run {SRUN} {rank_program()} hang")
        for one in (silent, job):
            self.wait_for(one, "TIMEOUT")
            result, findings = self.explain(one)
            self.assertEqual((findings[0]["cause"], findings[0]["confidence"]), ("time-limit", "certain"))
            self.assertIn("--time`", str(findings[0]["fixes"]))
        self.assertIn("DUE TO TIME LIMIT", str(findings[0]["evidence"]))

    def test_scancel_and_a_job_that_only_sacct_remembers(self) -> None:
        job = self.submit("-n2", f"{MPIMEDIC} run {SRUN} {rank_program()} hang")
        log = self.here / f"slurm-{job}.out"
        wait_until(lambda: log.exists() and "ready" in log.read_text(), "the ranks")
        self.assertIn("RUNNING", self.explain(job)[0].stderr)
        self.start("scancel", job)
        self.wait_for(job, "CANCELLED")
        wait_until(lambda: str(self.here) in output_of("sacct", "-PXj", job, "-o", "WorkDir"), "the account")
        for source in ("scontrol", "sacct"):
            result, findings = self.explain(job)
            self.assertIn(f"reading {log}", result.stderr)
            self.assertEqual(findings[0]["summary"], "the job was cancelled by the user with id 0")
            self.assertEqual(findings[0]["evidence"][0]["file"], source)
            self.assertNotIn("time-limit", [finding["cause"] for finding in findings])
            self.script("bin/scontrol", "exit 1")

    def test_inspect_by_the_job_and_by_the_pids_of_its_script_and_srun(self) -> None:
        program = BUILD / "mpi/ompi4/standstill"
        for before in "", f"{MPIMEDIC} run":
            job = self.submit("-n2 --mem=1", f"echo $$ >pid.script; {before} {SRUN} {program} iterate & "
                                             "echo $! >pid.srun; wait")
            pids = [self.here / f"pid.{name}" for name in ("0", "1", "script", "srun")]
            wait_until(lambda: all(path.exists() and path.read_text() for path in pids), "the ranks")
            for target in f"--job {job}", *(path.read_text() for path in pids[1:]):
                result = self.mpimedic(f"inspect --json --watch 2 {target}")
                self.assertEqual((result.returncode, result.stderr), (1, ""), target)
                report = json.loads(result.stdout)
                self.assertEqual([(one["rank"], one["pid"], one["state"]) for one in report["suspects"]],
                                 [(1, int(pids[1].read_text()), "computing")])
                self.assertEqual(report["stacks"][0]["frames"][0]["function"], "iterate")
            self.start("scancel", job)
            self.wait_for(job, "CANCELLED")
            for path in pids:
                path.unlink()
        result = self.mpimedic(f"inspect --job {job}")
        self.assertEqual(result.returncode, 2)
        self.assertIn(f"try `mpimedic explain --job {job}`", result.stderr)

    def test_inspect_leaves_a_healthy_job_to_finish(self) -> None:
        job = self.submit("-n2", f"{SRUN} {BUILD}/mpi/ompi4/standstill exchange")
        wait_until((self.here / "pid.1").exists, "the ranks")
        result = self.mpimedic(f"inspect --job {job}")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertIn("2 ranks on 1 node: the job is making progress", result.stdout)
        (self.here / "go").touch()
        self.wait_for(job, "COMPLETED")

    def test_an_array_and_an_unknown_job(self) -> None:
        job = self.submit("--array=1-3", 'test "$SLURM_ARRAY_TASK_ID" != 2')
        for task, state in ((1, "COMPLETED"), (2, "FAILED"), (3, "COMPLETED")):
            self.wait_for(f"{job}_{task}", state)
        self.assertIn(f"--job {job}_2, which is FAILED", self.explain(job)[0].stderr)
        self.assertIn(f"reading {self.here}/slurm-{job}_2.out", self.explain(f"{job}_2")[0].stderr)
        result, _ = self.explain("99999")
        self.assertEqual(result.returncode, 2)
        self.assertIn("no record of job 99999", result.stderr)


if __name__ == "__main__":
    enter_namespaces()
    unittest.main()
