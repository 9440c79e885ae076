"""Broken surroundings, provoked for real. The lines to paste must cure a job that fails without them."""

import json
import os
import unittest
from typing import Sequence

from support import (
    JOB,
    MPI,
    MPIEXEC,
    MPIMEDIC,
    REFUSE,
    WORKER,
    CheckTest,
    Report,
    causes,
    results,
    verified_fixes,
)


class CureTest(CheckTest):
    def expect_cure(self, report: Report, under: Sequence[str] = (), **variables: str) -> None:
        job = (*JOB, "host", "isend", "sum")
        self.assertNotEqual(self.execute(*under, *job, **variables).returncode, 0)
        self.assertEqual(self.execute(*under, *self.pasted(report), *job, **variables).returncode, 0)


class Limits(CheckTest):
    def test_they_are_read_inside_the_job(self) -> None:
        wrapper = self.script('ulimit -S -s 1024; ulimit -S -n 100; ulimit -S -l 64; exec "$@"')
        report = self.check(
            job=(MPIEXEC, "-n", "2", wrapper, "taskset", "-c", str(min(os.sched_getaffinity(0))), WORKER)
        )
        self.assertEqual(causes(report), ["cpu-oversubscribed", "stack-overflow", "open-files-limit"])
        self.assertTrue(any("memlock) is 64 KiB" in note for note in report["notes"]))
        limits = [report["ranks"][1][f"{name}_limit"] for name in ("stack", "nofile", "memlock")]
        self.assertEqual(limits, [1 << 20, 100, 64 << 10])


class SharedMemory(CureTest):
    def test_a_small_one_is_worked_around(self) -> None:
        under = self.in_namespace("mount -t tmpfs -o size=64K shm /dev/shm")
        report = self.check(under=under)
        self.assertIn("64 KiB", self.finding(report, "shm-too-small", "certain")["summary"])
        self.expect_cure(report, under)


class SessionDirectory(CureTest):
    def test_an_unwritable_one_is_replaced(self) -> None:
        unwritable = "/proc/no-such-directory"
        report = self.check(TMPDIR=unwritable)
        self.finding(report, "session-dir", "certain")
        self.expect_cure(report, TMPDIR=unwritable)
        self.assertEqual(
            self.execute(MPIMEDIC, "check", "--env", "--", *JOB, TMPDIR=unwritable).stdout,
            "export TMPDIR=/tmp\n",
        )


class BadSetting(CureTest):
    def test_it_is_picked_from_among_harmless_ones(self) -> None:
        name, value = ("OMPI_MCA_btl", "self") if MPI.startswith("ompi") else ("UCX_TLS", "nonsense")
        variables = {
            name: value,
            "UCX_LOG_LEVEL": "warn",
            "FI_LOG_LEVEL": "warn",
            "UCX_WARN_UNUSED_ENV_VARS": "n",
        }
        report = self.check(**variables)
        self.finding(report, "network-selection")
        self.assertEqual(report["env"], [f"unset {name}"])
        self.expect_cure(report, **variables)

    def test_one_that_a_script_makes_cannot_be_undone_by_pasting(self) -> None:
        setting = "OMPI_MCA_btl=self" if MPI.startswith("ompi") else "UCX_TLS=nonsense"
        [line] = self.check(job=(MPIEXEC, "-n", "2", "env", setting, WORKER))["env"]
        self.assertRegex(line, r"^# .*script sets (\w+); there, unset \1$")


class CrossMemoryAttach(CheckTest):
    def test_a_denial_is_a_finding_only_where_it_breaks_the_mpi(self) -> None:
        hangs = MPI.startswith("ompi")  # and each such cell takes its whole time limit
        report = self.check(*(("--timeout", "5") if hangs else ()), under=(REFUSE, "cma"))
        self.assertEqual([rank["cross_memory_attach"] for rank in report["ranks"]], [False, False])
        if results(report, memory="host") == {"ok"}:
            self.assertIn(MPI, ("mpich4", "impi"))
            self.assertEqual(causes(report), [])
            return
        self.assertTrue(verified_fixes(self.finding(report, "cma-denied", "certain")))
        cured = self.check(under=(REFUSE, "cma", *self.pasted(report)))
        self.assertEqual((causes(cured), results(cured, memory="host")), ([], {"ok"}))


class NoLocks(CheckTest):
    def test_a_file_system_without_locks(self) -> None:
        report = self.check("--io", str(self.folder), under=(REFUSE, "locks"))
        self.finding(report, "file-locking")
        strided = [
            [cell["result"] for cell in trial["cells"] if cell["operation"] == "file-strided"]
            for trial in report["io"]["trials"]
        ]
        self.assertNotEqual(strided[0], ["ok"])
        self.assertIn(["ok"], strided)


class TwoNodes(CheckTest):
    """The second node is a network namespace, which a stand-in for ssh enters."""

    def setUp(self) -> None:
        super().setUp()
        self.under = self.in_namespace(
            """mount -t tmpfs run /run; hostname 10.9.0.1; ip netns add second
            ip link add wire type veth peer name wire netns second
            ip link set lo up; ip -n second link set lo up
            ip address add 10.9.0.1/24 dev wire; ip -n second address add 10.9.0.2/24 dev wire
            ip link set wire up; ip -n second link set wire up""",
            "--net",
            "--uts",
        )
        self.ssh = self.script(
            '''while [ "${1#-}" != "$1" ]; do shift; done
            [ "$1" = 10.9.0.2 ] || { shift; exec sh -c "$*"; }
            shift; exec ip netns exec second unshare --uts sh -c "hostname 10.9.0.2; $*"''',
            "ssh",
        )
        self.env.update(
            OMPI_MCA_plm_rsh_agent=self.ssh,
            OMPI_MCA_btl="self,vader,tcp",
            HYDRA_LAUNCHER="ssh",
            HYDRA_LAUNCHER_EXEC=self.ssh,
        )

    def job(self, hosts: str, ranks: int) -> tuple[str, ...]:
        return (MPIEXEC, "-host", hosts, "-n", str(ranks), WORKER)

    def native_calls(self, job: Sequence[str]) -> int:
        report = self.folder / "report.json"
        done = self.execute(
            *self.under, MPIMEDIC, "run", "--report", str(report), "--", *job, "managed", "isend"
        )
        self.assertEqual(done.returncode, 0)
        return int(json.loads(report.read_text())["gpu"]["native_calls"])

    def test_a_proof_on_one_node_does_not_cover_two(self) -> None:
        self.use_stand_in(slow_staged="Isend")
        self.only_managed()
        one, two = self.job("10.9.0.1:2", 2), self.job("10.9.0.1,10.9.0.2", 2)
        self.check(job=one, under=self.under)
        self.assertEqual((self.native_calls(one), self.native_calls(two)), (4, 0))
        report = self.check(job=two, under=self.under)
        self.assertEqual({cell["scope"] for cell in report["cells"]}, {"cross-node"})
        self.assertEqual(results(report, memory="managed", operation="isend"), {"ok"})
        self.assertEqual(results(report, operation="file-write"), {"not-tested"})
        self.assertEqual((self.native_calls(one), self.native_calls(two)), (4, 4))
        if MPI == "mpich4":
            # The ranks are not told how they lie on nodes, so this proof could pass for pairs on a node.
            self.assertEqual(
                self.check(job=(MPIEXEC, "-pmi-port", *two[1:]), under=self.under)["profiles"], []
            )

    def test_pairs_on_a_node_and_across_nodes_are_separate(self) -> None:
        report = self.check(job=self.job("10.9.0.1:2,10.9.0.2:1", 3), under=self.under)
        self.assertEqual([rank["host"] for rank in report["ranks"]], ["10.9.0.1", "10.9.0.1", "10.9.0.2"])
        for scope in ("same-node", "cross-node"):
            self.assertEqual(results(report, scope=scope, memory="host", operation="allreduce"), {"ok"})


if __name__ == "__main__":
    unittest.main()
