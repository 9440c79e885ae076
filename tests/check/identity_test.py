"""Which MPI a program loads, and what `check` lets the program do."""

import os
import sys
import unittest

from support import (
    BUILD,
    IS_OPEN_MPI,
    JOB,
    MPIEXEC,
    MPIMEDIC,
    WORKER,
    CheckTest,
    causes,
    results,
    verified_fixes,
)

BUILT_IN = str(BUILD / "tests/check/built_in_mpi")
OTHER_FAMILY = "mpich4" if IS_OPEN_MPI else "ompi4"
OTHER_LAUNCHER = "mpiexec.mpich" if IS_OPEN_MPI else "mpiexec.openmpi"


class IdentityTest(CheckTest):
    def library_of(self, program: str) -> str:
        lines = self.execute(
            "env", "-u", "LD_LIBRARY_PATH" if program != WORKER else "UNSET", "ldd", program
        ).stdout
        return next(line.split()[2] for line in lines.splitlines() if "libmpi" in line)


class Scripts(IdentityTest):
    def test_a_script_runs_once_up_to_mpi_init_and_its_settings_count(self) -> None:
        self.use_simulator()
        self.only_managed()
        wrapper = self.script(
            f'''echo before >>"$WORKER_LOG"
            ulimit -S -s 2048
            export LD_PRELOAD= CUDA_SIM_DEVICES=$((${{PMI_RANK:-$OMPI_COMM_WORLD_RANK}} + 2))
            env LD_PRELOAD= {WORKER}
            echo after >>"$WORKER_LOG"'''
        )
        report = self.check(job=(MPIEXEC, "-n", "2", wrapper))
        self.assertEqual(sorted(self.stages()), ["before", "before", "main", "main"])
        self.assertEqual(report["mpi"]["library"], self.library_of(WORKER))
        self.assertEqual([rank["gpu"]["visible"] for rank in report["ranks"]], [2, 3])
        self.assertEqual([rank["gpu"]["device"] for rank in report["ranks"]], [0, 1])
        self.assertIn("2 MiB", self.finding(report, "stack-overflow", "possible")["summary"])

    def test_an_interpreter_that_calls_the_library_itself_is_stopped_too(self) -> None:
        library = self.library_of(WORKER)
        code = (
            f"import ctypes, os; ctypes.CDLL({library!r}, ctypes.RTLD_GLOBAL).MPI_Init(None, None); "
            "open(os.environ['WORKER_LOG'], 'a').write('work ')"
        )
        report = self.check(job=(MPIEXEC, "-n", "2", sys.executable, "-c", code))
        self.assertEqual(self.stages(), [])
        self.assertEqual(report["mpi"]["library"], library)
        self.assertEqual(results(report, memory="host"), {"ok"})


class Interpreter(CheckTest):
    """$INTERPRETER runs $PROGRAM, which loads its MPI late."""

    def test_its_mpi_is_found(self) -> None:
        job = (MPIEXEC, "-n", "2", os.environ["INTERPRETER"], *os.environ["PROGRAM"].split())
        report = self.check(job=job)
        self.assertEqual((causes(report), self.stages()), ([], []))
        self.assertEqual(results(report, memory="host"), {"ok"})
        self.assertTrue(os.path.samefile(report["mpi"]["library"], report["launcher"]["library"]))


class Strangers(IdentityTest):
    def test_a_launcher_of_another_mpi_is_a_finding_with_a_tried_fix(self) -> None:
        report = self.check(job=("env", "A=1", OTHER_LAUNCHER, "-n", "2", WORKER))
        finding = self.finding(report, "launcher-mismatch", "certain")
        self.assertIn(OTHER_LAUNCHER, finding["summary"])
        self.assertIn(self.library_of(WORKER), finding["summary"])
        self.assertIn(os.path.basename(MPIEXEC), verified_fixes(finding)[0])
        self.assertEqual(results(report), {"not-tested"})

    def test_two_mpis_in_one_process(self) -> None:
        theirs = self.library_of(str(BUILD / "mpi" / OTHER_FAMILY / "worker"))
        report = self.check(job=(MPIEXEC, "-n", "2", "env", f"LD_PRELOAD={theirs}", WORKER))
        summary = self.finding(report, "mixed-mpi-libraries", "certain")["summary"]
        self.assertIn(theirs, summary)
        self.assertIn(self.library_of(WORKER), summary)

    def test_another_mpi_on_path_is_a_note(self) -> None:
        (self.folder / "mpiexec").symlink_to(f"/usr/bin/{OTHER_LAUNCHER}")
        report = self.check(PATH=f"{self.folder}:{self.env['PATH']}")
        self.assertEqual(causes(report), [])
        self.assertTrue(any(f"on PATH ({self.folder}/mpiexec" in note for note in report["notes"]))


class Refusals(CheckTest):
    def refused(self, words: str, *arguments: str, **variables: str) -> None:
        done = self.execute(MPIMEDIC, "check", *arguments, **variables)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn(words, done.stderr)

    def test_what_cannot_be_checked_is_told_by_its_cause(self) -> None:
        launcher = JOB[:3]
        path = f"{os.path.dirname(BUILT_IN)}:{self.env['PATH']}"
        self.refused("no launcher was given")
        self.refused("no-such-launcher", "--", "no-such-launcher", "-n", "2")
        self.refused("no-such-program", "--", *launcher, "./no-such-program")
        self.refused("without calling MPI_Init", "--", *launcher, "true")
        self.refused("did not call MPI_Init within 2 s", "--launch-timeout", "2", "--", "sleep", "100")
        self.refused("linked in statically", "--", *launcher, BUILT_IN)
        self.refused("linked in statically", "--", *launcher, self.script(f"{BUILT_IN}; echo after >>log"))
        self.refused("linked in statically", "--", *launcher, "env", "built_in_mpi", PATH=path)
        self.refused("inside the container", "--", *launcher, "apptainer", "exec", "image.sif", WORKER)
        self.refused("cannot make a directory in", "--io", str(self.folder / "missing"), "--", *JOB)
        self.refused("--timeout", "--timeout", "0", "--", *JOB)
        self.refused("only one of", "--json", "--env", "--", *JOB)
        self.refused("No such file", "--compare", "missing.json", "--", *JOB)
        self.refused("larger than", "--compare", "/dev/zero", "--", *JOB)
        self.refused("cannot write", "--save", "missing/x.json", "--", *JOB)
        self.assertEqual(self.stages(), [])
        self.refused("starts a launcher itself", "--", self.script(" ".join(JOB)))
        self.assertNotIn("work", self.stages())


if __name__ == "__main__":
    unittest.main()
