"""Stacks show the user's own lines in Python and Fortran, and make sense of other people's programs."""
import os
import unittest

from live_job import HERE, LAUNCH, WATCHFUL, LiveJobTest, place, stack_of
from scratch import SIMULATOR, SOURCE

PYTHON = f"{LAUNCH} {os.environ.get('PYTHON', '/usr/bin/python3')} -B {HERE}/standstill.py"


def at(function: str, mark: str = "") -> tuple[str, str, int]:
    return place("standstill.py", function, mark)


class Python(LiveJobTest):
    def test_a_hang(self) -> None:
        self.assert_all_find(f"{PYTHON} doze", 1, "^sleeping$", at("doze"))

    def test_the_frames_of_suspect_and_victim(self) -> None:
        report = self.run_to_its_end(f"{PYTHON} relock")
        self.assert_suspect(report, 1, "on a lock", at("relock"))
        self.assertEqual(stack_of(report, 1)[-1], at("<module>", "dispatch"))
        self.assertEqual(stack_of(report, 0), [("MPI_Barrier", "", 0), at("<module>", "barrier")])

    def test_a_healthy_job(self) -> None:
        self.assert_healthy(f"{PYTHON} exchange")

    def test_inspect_quotes_an_exception_that_the_guard_has_heard(self) -> None:
        with self.job(f"mpimedic run -- {PYTHON} give_up") as run:
            finding, = self.inspect(run.pid, 1)["findings"]
        self.assertEqual(finding["cause"], "program-gave-up")
        self.assertIn("KeyError: 'steam'", finding["summary"])
        with self.job(f"{PYTHON} give_up") as launcher:
            self.assertEqual([(one["rank"], one["state"]) for one in self.inspect(launcher.pid,
                                                                                  1)["suspects"]],
                             [(1, "waiting in MPI_Finalize")])

    def test_a_crash(self) -> None:
        self.fails(f"mpimedic run --report report.json -- {PYTHON} crash")
        self.assertIn(at("crash"), stack_of(self.report(), 1))
        finding, = self.report()["findings"]
        self.assertIn(f"standstill.py:{at('crash')[2]} (crash)", finding["summary"])

    def test_a_simulated_gpu_buffer_that_is_refused(self) -> None:
        # The rank's exception takes it to MPI_Finalize, where it waits.
        self.fails(f"mpimedic run --gpu=strict {WATCHFUL} --report report.json -- {PYTHON} send_gpu_buffer",
                   PYTHONPATH=str(SOURCE / "tests/programs/python"), **SIMULATOR)
        finding, consequence = self.report()["findings"]
        self.assertEqual((finding["cause"], consequence["cause"]), ("gpu-buffer-strict", "program-gave-up"))
        self.assertIn(f"standstill.py:{at('send_gpu_buffer')[2]} (send_gpu_buffer)", str(finding))


class PythonVersions(LiveJobTest):
    def test_each_shows_its_frames(self) -> None:
        expected = [place("without_mpi4py.py", function) for function in ("__init__", "größen", "<module>")]
        for minor in range(8, 15):
            python = f"{os.environ['PYTHONS']}/3.{minor}/bin/python"
            with self.subTest(minor), self.job(f"{LAUNCH} {python} {HERE}/without_mpi4py.py") as launcher:
                self.assertEqual(stack_of(self.inspect(launcher.pid, 1), 1)[-3:], expected)


class Fortran(LiveJobTest):
    def test_a_hang(self) -> None:
        compiler = {"ompi4": "mpif90.openmpi", "mpich4": "mpif90.mpich"}[os.environ["MPI_NAME"]]
        self.succeeds(f"{compiler} -g -O0 {HERE}/standstill.f90 -o program")
        self.assert_all_find(f"{LAUNCH} ./program", 1, "^computing$", place("standstill.f90", "relax"))
        call, caller, *_ = stack_of(self.run_to_its_end(f"{LAUNCH} ./program"), 0)
        self.assertEqual((call[0], caller[1:]), ("MPI_Barrier", place("standstill.f90", "barrier")[1:]))


class Applications(LiveJobTest):
    def lammps(self, commands: str) -> str:
        setup = (SOURCE / "tests/programs/third_party/argon.lammps").read_text()
        self.write("input", f"{setup}\nshell touch started\n{commands}\n")
        self.script("bin/with-pid", 'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec "$@"')
        return f"{LAUNCH} with-pid lmp -log none -screen none -in input"

    def await_start(self) -> None:
        self.succeeds("until [ -e started ]; do sleep 0.1; done; rm started")

    def test_lammps_at_work(self) -> None:
        for before in "", "mpimedic run --":
            with self.job(f"{before} {self.lammps('run 100000000')}") as launcher:
                self.await_start()
                self.assertIn("LAMMPS_NS::", str(self.inspect(launcher.pid, 0)["stacks"]))

    def test_lammps_that_waits_for_its_data_file(self) -> None:
        os.mkfifo(self.here / "more")
        job = self.lammps("include more")
        with self.job(job) as launcher:
            self.await_start()
            inspected = self.inspect(launcher.pid, 1)
        for report in inspected, self.run_to_its_end(job):
            self.assertEqual([(one["rank"], one["state"]) for one in report["suspects"]],
                             [(0, "blocked in open")])
            self.assertIn("LAMMPS_NS::Input::include", str(stack_of(report, 0)))

    def test_h5py_with_a_data_set_that_one_rank_creates(self) -> None:
        job = f"{PYTHON} create_alone"
        with self.job(job) as launcher:
            self.succeeds("until [ -e data.h5 ]; do sleep 0.1; done")
            inspected = self.inspect(launcher.pid, 1)
        guarded = self.run_to_its_end(job)
        for report in inspected, guarded:
            self.assertIn(at("create_alone", "flush_alone"), stack_of(report, 1)[:5])
            self.assertIn("parallel HDF5", str(report["findings"][0]["fixes"]))
        # Only the guard knows that the two barriers are on different communicators.
        self.assertIn(1, [one["rank"] for one in guarded["suspects"]])
        self.assertIn("standstill.py:", guarded["suspects"][-1]["place"])

    def test_h5py_used_rightly(self) -> None:
        self.assert_healthy(f"{PYTHON} create_together")


if __name__ == "__main__":
    unittest.main()
