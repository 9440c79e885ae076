"""Records reach `run` whatever happens to standard error, and a rank that cannot reach it acts for itself."""
import json
import os
import re
import unittest
from pathlib import Path

from scratch import BUILD, SIMULATOR, Done, ScratchTest
from two_nodes import BOTH_NODES, IN_CLUSTER, set_up_two_nodes

PROGRAMS = BUILD / "mpi" / os.environ["MPI_NAME"]
IS_OPEN_MPI = os.environ["MPI_NAME"].startswith("ompi")
LAUNCH = '"$MPIEXEC" -n 2'
HEALTHY = f"{PROGRAMS}/cli_rank device"
STUCK = f"{PROGRAMS}/hang all_receive"
CRASHING = f"{PROGRAMS}/crash store_nowhere"
WATCHFUL = "--hang-after 1 --kill-on-hang"
SUMMARY = "mpimedic: staged 2 MPI calls (8.0 kB) through host memory on ranks 0-1"


class LinkTest(ScratchTest):
    before = ""

    def setUp(self) -> None:
        super().setUp()
        self.env.update(SIMULATOR)
        self.script("bin/to-log", 'exec "$@" >>log 2>&1')

    def run_job(self, job: str, options: str = "") -> Done:
        for old in self.logs():
            old.unlink()
        done = self.shell(f"{self.before} mpimedic run {options} --report report.json -- {job}")
        print(f"The log:\n{self.log()}")
        return done

    def logs(self) -> list[Path]:
        return [*self.here.glob("log*"), *self.here.glob("ranks/*/*/*")]

    def log(self) -> str:
        return "".join(path.read_text() for path in self.logs())

    def findings(self) -> list[tuple[str, str]]:
        report = json.loads((self.here / "report.json").read_text())
        return [(finding["cause"], finding["confidence"]) for finding in report["findings"]]

    def expect_summary(self, job: str) -> None:
        done = self.run_job(job, f"{WATCHFUL.replace('1', '60')} --require-gpu")
        self.assertEqual((done.returncode, self.findings()), (0, []))
        self.assertEqual(done.stderr.count(SUMMARY), 1)
        self.assertNotRegex(done.stderr, "mpimedic@|did not report")
        self.assertIn("received OK", self.log() + done.stdout)
        self.assertNotIn("mpimedic", self.log())

    def expect_ended_by_run(self, job: str) -> None:
        done = self.run_job(job, WATCHFUL)
        self.assertEqual((done.returncode, self.findings()), (124, [("deadlock", "certain")]))
        self.assertNotIn("mpimedic@", done.stderr)
        self.assertNotRegex(self.log(), "mpimedic[@:] ?")

    def expect_crash(self, job: str) -> None:
        self.assertNotEqual(self.run_job(job).returncode, 0)
        self.assertEqual(self.findings(), [("application-bug", "likely")])
        self.assertNotRegex(self.log(), "mpimedic[@:] ?")


class Redirected(LinkTest):
    def test_by_a_wrapper(self) -> None:
        self.expect_summary(f"{LAUNCH} to-log {HEALTHY}")
        self.expect_ended_by_run(f"{LAUNCH} to-log {STUCK}")

    def test_by_a_script(self) -> None:
        self.expect_summary(f"to-log {LAUNCH} {HEALTHY}")
        self.expect_ended_by_run(f"""bash -c '{LAUNCH} {STUCK} >log 2>&1; echo next'""")
        self.expect_crash(f"to-log {LAUNCH} {CRASHING}")

    def test_by_the_launcher(self) -> None:
        if os.environ["MPI_NAME"] == "ompi5":
            # With file=, its PMIx writes nothing into a folder that is there already.
            files = f"--output dir={self.here}/ranks:nocopy"
        elif IS_OPEN_MPI:
            files = "--xml-file log"
        else:
            files = "-outfile-pattern log.%r -errfile-pattern log.errors.%r"
        self.expect_summary(f"{LAUNCH} {files} {HEALTHY}")
        self.expect_ended_by_run(f"{LAUNCH} {files} {STUCK}")

    def test_inside_another_run(self) -> None:
        self.expect_summary(f"to-log mpimedic run --report inner.json -- {LAUNCH} {HEALTHY}")
        inner, outer = (json.loads((self.here / name).read_text()) for name in ("inner.json", "report.json"))
        self.assertEqual((inner["gpu"], inner["findings"]), (outer["gpu"], outer["findings"]))

    # As on another node.
    def test_for_ranks_without_a_keeper(self) -> None:
        launch = f"to-log {LAUNCH} env MPIMEDIC_KEEPER=elsewhere"
        self.expect_summary(f"{launch} {HEALTHY}")
        self.expect_crash(f"{launch} {CRASHING}")


class Unreachable(LinkTest):
    """With another key `run` ignores the keepers, so to them it is like a firewall that drops everything."""

    def setUp(self) -> None:
        super().setUp()
        self.script("bin/cut-off", f'''IFS=, read -r id _ rest <<<"$MPIMEDIC_LINK"
                    MPIMEDIC_LINK=$id,{'0' * 64},$rest MPIMEDIC_KEEPER=elsewhere exec "$@"''')

    def test_records_take_standard_error_where_that_leads_to_run(self) -> None:
        self.expect_summary(f"{LAUNCH} cut-off {HEALTHY}")
        self.expect_summary(f"{LAUNCH} cut-off mpimedic exec {HEALTHY}")

    def test_a_healthy_rank_says_what_it_did(self) -> None:
        done = self.run_job(f"to-log {LAUNCH} cut-off {HEALTHY}", WATCHFUL.replace("1", "60"))
        self.assertEqual((done.returncode, self.findings()), (0, []))
        self.assertEqual(len(re.findall(r"mpimedic: rank \d: staged GPU buffers in 1 call", self.log())), 2)
        self.assertNotIn("mpimedic@", self.log())

    def test_a_stuck_rank_says_where_it_is_and_ends_itself(self) -> None:
        done = self.run_job(f"to-log {LAUNCH} cut-off {STUCK}", WATCHFUL)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(self.log(), r"mpimedic: rank \d: .* in MPI_Recv")
        self.assertIn("ending this rank, as --kill-on-hang asks", self.log())
        self.assertIn("deadlock", self.shell("mpimedic explain log").stdout)

    def test_a_rank_explains_its_own_crash(self) -> None:
        self.run_job(f"to-log {LAUNCH} cut-off {CRASHING}")
        self.assertIn("mpimedic: application-bug (likely), rank 1", self.log())
        self.assertNotIn("mpimedic@", self.log())

    def test_a_job_ends_while_run_is_stopped_and_is_counted_once(self) -> None:
        self.script("job", f'''read -r _ _ _ run _ </proc/$PPID/stat
                    kill -STOP "$run"; {LAUNCH} {HEALTHY}; kill -CONT "$run"''')
        self.expect_summary("./job")


class Strangers(LinkTest):
    """A script holds the job open while somebody else tries its keeper's socket."""

    def with_stranger(self, user: int, change: str = "") -> Done:
        self.write("stranger.py", f'''import os, socket
id, keeper = os.environ["MPIMEDIC_RUN_ID"], os.environ["MPIMEDIC_KEEPER"]
os.setuid({user})
for message in f"mpimedic@{{id}}{change} note rank=7 | from a stranger\\n", "?":
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(f"\\0mpimedic/{{id}}/{{keeper}}")
        try:
            connection.send(message.encode())
            connection.recv(1)
        except ConnectionError:
            pass
''')
        done = self.run_job("/usr/bin/python3 stranger.py")
        self.assertEqual(done.returncode, 0)
        return done

    def test_the_keeper_takes_records_of_its_own_job_only(self) -> None:
        self.assertIn("rank 7: from a stranger", self.with_stranger(os.getuid()).stderr)
        self.assertNotIn("stranger", self.with_stranger(os.getuid(), "0").stderr)

    @unittest.skipUnless(os.geteuid() == 0, "only root can be another user")
    def test_the_keeper_takes_nothing_from_another_user(self) -> None:
        self.assertNotIn("stranger", self.with_stranger(65534).stderr)

    @unittest.skipUnless(os.geteuid() == 0, "only root can be another user")
    def test_a_rank_gives_nothing_to_another_users_socket(self) -> None:
        self.write("squatter.py", '''import os, socket, subprocess, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
os.seteuid(65534)
listener.bind(f"\\0mpimedic/{os.environ['MPIMEDIC_RUN_ID']}/taken")
listener.listen()
os.seteuid(0)
subprocess.run(sys.argv[1:], env=os.environ | {"MPIMEDIC_KEEPER": "taken"}, check=True)
assert listener.accept()[0].recv(4096) == b""
''')
        self.expect_summary(f"/usr/bin/python3 squatter.py {LAUNCH} {HEALTHY}")

    def test_a_job_on_one_node_is_not_offered_to_the_network(self) -> None:
        self.env = {name: value for name, value in self.env.items()
                    if not name.startswith(("SLURM_", "PBS_"))}
        done = self.run_job('''"$MPIEXEC" -n 1 sh -c 'echo "$MPIMEDIC_LINK"' ''')
        self.assertRegex(done.stdout, r"^[^/]*,127\.0\.0\.1/\d+\n$")


class TwoNodes(LinkTest):
    def setUp(self) -> None:
        super().setUp()
        set_up_two_nodes(self)
        self.before = IN_CLUSTER
        self.launch = f"{LAUNCH} {BOTH_NODES}"

    def test_behind_a_wrapper(self) -> None:
        self.expect_summary(f"{self.launch} to-log {HEALTHY}")
        self.expect_ended_by_run(f"{self.launch} to-log {STUCK}")
        self.expect_crash(f"{self.launch} to-log {CRASHING}")

    def test_in_a_script(self) -> None:
        self.expect_summary(f"to-log {self.launch} {HEALTHY}")
        self.expect_ended_by_run(f"to-log {self.launch} {STUCK}")
        self.expect_crash(f"to-log {self.launch} {CRASHING}")

    def test_behind_a_firewall(self) -> None:
        self.before = "FIREWALL=1 " + self.before
        self.expect_summary(f"{self.launch} to-log {HEALTHY}")
        self.expect_ended_by_run(f"{self.launch} to-log {STUCK}")

    # Rank 0 relies on `run`, which knows nothing of rank 1. So only the launcher can end rank 0.
    def test_a_stuck_rank_behind_a_firewall_ends_the_whole_job(self) -> None:
        self.before = f"FIREWALL=1 timeout --preserve-status 60 {self.before}"
        self.assertEqual(self.run_job(f"to-log {self.launch} {STUCK}", WATCHFUL).returncode, 124)
        self.assertIn("mpimedic: rank 1: ending this rank, as --kill-on-hang asks", self.log())

    def test_the_key_is_on_no_command_line(self) -> None:
        # Of this process and of all above it, on both nodes.
        self.script("bin/look", '''cut -d, -f2 <<<"$MPIMEDIC_LINK" >>keys
                    for ((process = $$; process > 1; )); do
                      cat "/proc/$process/cmdline" >>lines
                      process=$(sed -n 's/^PPid:\\s*//p' "/proc/$process/status")
                    done''')
        for job in f"{self.launch} look", f"to-log {self.launch} look":
            self.assertEqual(self.run_job(job).returncode, 0)
        keys = (self.here / "keys").read_text().split()
        lines = (self.here / "lines").read_bytes() + (self.here / "remote-commands").read_bytes()
        self.assertEqual([len(key) for key in keys], [64] * 4)
        self.assertEqual([key for key in keys if key.encode() in lines], [])


if __name__ == "__main__":
    unittest.main()
