"""A job that finishes is told what has slowed it, and a good one hears one line."""
import os
import unittest
from pathlib import Path

from report_schema import Report, valid_report
from scratch import BUILD, SIMULATOR, SOURCE, ScratchTest
from two_nodes import BOTH_NODES, IN_CLUSTER, set_up_two_nodes

MPI = os.environ["MPI_NAME"]
BUSY = BUILD / "mpi" / MPI / "busy"
LAUNCH = '"$MPIEXEC" -n 2'
FIRST_CPU = min(os.sched_getaffinity(0))
# What keeps each MPI from shared memory.
TCP_ONLY = ({"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"} if MPI.startswith("ompi")
            else {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp"} if MPI == "impi"
            else {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "FI_PROVIDER": "tcp"})


class AdviceTest(ScratchTest):
    report: Report
    text: str

    def setUp(self) -> None:
        super().setUp()
        self.env = {name: value for name, value in self.env.items() if not name.startswith("SLURM_")}

    def advice_on(self, job: str, options: str = "", before: str = "", **variables: str) -> dict[str, Report]:
        self.text = self.succeeds(f"{before} mpimedic run {options} --report r.json -- {job}",
                                  **variables).stderr
        self.report = valid_report((self.here / "r.json").read_text())
        self.assertEqual(self.report["findings"], [])
        for advice in self.report["advice"]:
            self.assertTrue(advice["evidence"] and advice["fixes"], advice)
            self.assertEqual(advice["summary"] in self.text, "--quiet" not in options)
        return {advice["cause"]: advice for advice in self.report["advice"]}


class Common(AdviceTest):
    def test_a_good_job_gets_one_line(self) -> None:
        self.assertEqual(self.advice_on(f"{LAUNCH} {BUSY} even"), {})
        self.assertRegex(self.text,
                         r"\Ampimedic: 2 ranks on 1 node for [\d.]+ s; \d+% in MPI \(from \d+% on rank "
                         r"\d to \d+% on rank \d\); peak memory [\d.]+ MiB of [\d.]+ .iB; messages by "
                         r"shared memory\n\Z")
        time = self.report["time"]
        self.assertTrue(time["staging_s"] == 0 <= time["mpi_s"] < 1.5 <= time["wall_s"], time)

    def test_quiet_keeps_the_advice_for_the_report(self) -> None:
        self.assertIn("cpu-oversubscribed", self.advice_on(f"{LAUNCH} {BUSY} threads", "--quiet"))
        self.assertEqual(self.text, "")

    def test_two_ranks_on_one_cpu(self) -> None:
        advice = self.advice_on(f"{LAUNCH} taskset -c {FIRST_CPU} {BUSY} even")
        self.assertEqual(list(advice), ["cpu-oversubscribed"])
        self.assertIn("ranks 0-1 shared 1 CPU", advice["cpu-oversubscribed"]["summary"])
        self.assertEqual(self.report["job"]["binding"], {"0-1": str(FIRST_CPU)})
        self.assertNotIn("srun", self.text)

    def test_threads_on_one_cpu_and_the_variable_that_asks_for_them(self) -> None:
        advice = self.advice_on(f'"$MPIEXEC" -n 1 taskset -c {FIRST_CPU} {BUSY} threads', OMP_NUM_THREADS="4")
        self.assertIn("4 busy threads of rank 0 shared 1 CPU", advice["cpu-oversubscribed"]["summary"])
        self.assertIn("you have set OMP_NUM_THREADS=4", advice["cpu-oversubscribed"]["fixes"][0]["text"])

    def test_the_rank_that_the_others_wait_for(self) -> None:
        self.assertEqual(self.advice_on(f"{LAUNCH} {BUSY} uneven 2")["load-imbalance"]["ranks"], "1")
        self.assertRegex(self.text, r"on rank 1 to \d+% on rank 0")

    def test_tcp_within_a_node(self) -> None:
        advice = self.advice_on(f"{LAUNCH} {BUSY} messages", **TCP_ONLY)
        self.assertIn("messages by TCP", self.text)
        self.assertRegex(advice["slow-transport"]["fixes"][0]["text"],
                         f"^you have set {next(iter(TCP_ONLY))}=")
        self.assertNotIn("slow-transport", self.advice_on(f"{LAUNCH} {BUSY} messages"))


class Limits(AdviceTest):
    def test_a_full_file_system(self) -> None:
        self.script("bin/on-small-disk",
                    'mount -t tmpfs -o size=64k small small && eval "$FIRST" && exec "$@"')
        (self.here / "small").mkdir()
        before = "unshare --map-root-user --mount on-small-disk"
        if self.shell(f"{before} true").returncode != 0:
            self.skipTest("this user can have no such namespace")
        results = str(self.here / "small/results")
        self.assertEqual(self.advice_on(f"{LAUNCH} {BUSY} write_little 0", before=before, RESULTS=results),
                         {})
        # The first fails as it prints, and the second only as it closes the file.
        for way, first in ("write", ""), ("write_little", "head -c 64k /dev/zero >small/other"):
            advice = self.advice_on(f"{LAUNCH} {BUSY} {way} 0", before=before, RESULTS=results, FIRST=first)
            self.assertEqual(advice["disk-full"]["ranks"], "0")
            self.assertIn(f"a write to {results} failed", advice["disk-full"]["summary"])
            self.assertIn("with 0 bytes free", advice["disk-full"]["evidence"][0]["text"])

    def test_close_to_ulimit_v(self) -> None:
        job = f'"$MPIEXEC" -n 1 {BUSY} memory 0'
        self.assertEqual(self.advice_on(job, before="ulimit -v 3000000;", MEBIBYTES="10"), {})
        self.assertEqual(self.report["job"]["limits"]["ulimit -v"], "2.8 GiB")
        self.assertEqual(list(self.advice_on(job, before="ulimit -v 3000000;", MEBIBYTES="2600")),
                         ["memory-near-limit"])

    def test_sampling_takes_none_of_the_addresses_that_ulimit_v_allows(self) -> None:
        job = f'ulimit -v 3000000; mpimedic run -- "$MPIEXEC" -n 1 {BUSY} addresses'
        sizes = [int(self.succeeds(f"{job} {seconds}").stdout.split()[1]) for seconds in (0, 1)]
        self.assertLess(sizes[1] - sizes[0], 32 << 10)

    def in_cgroup(self, controller: str, version_1: dict[str, str], version_2: dict[str, str]) -> str:
        top = Path("/sys/fs/cgroup")
        is_version_1 = (top / controller / "tasks").exists()
        cgroup = (top / controller if is_version_1 else top) / f"mpimedic-{self.here.name}"
        try:
            cgroup.mkdir()
            self.addCleanup(cgroup.rmdir)
            for name, value in (version_1 if is_version_1 else version_2).items():
                (cgroup / name).write_text(value)
        except OSError:
            self.skipTest(f"this user can have no {controller} cgroup")
        self.script("bin/in-cgroup", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"')
        return f"{LAUNCH} in-cgroup {BUSY}"

    def test_a_cgroup_that_throttles(self) -> None:
        job = self.in_cgroup("cpu", {"cpu.cfs_quota_us": "50000"}, {"cpu.max": "50000 100000"})
        advice = self.advice_on(f"{job} even 2")
        self.assertEqual(list(advice), ["cpu-oversubscribed"])
        self.assertIn("only 0.5 CPUs", advice["cpu-oversubscribed"]["summary"])

    def test_close_to_a_cgroups_memory(self) -> None:
        job = self.in_cgroup("memory", {"memory.limit_in_bytes": "1G"}, {"memory.max": "1G"})
        self.assertEqual(self.advice_on(f"{job} memory 0", MEBIBYTES="100"), {})
        self.assertRegex(self.text, r"peak memory \d+ MiB of 1 GiB")
        self.assertEqual(list(self.advice_on(f"{job} memory 0", MEBIBYTES="470")), ["memory-near-limit"])

    def test_a_script_is_told_of_its_longest_launch(self) -> None:
        self.script("job", f"{LAUNCH} {BUSY} even 0; {LAUNCH} taskset -c {FIRST_CPU} {BUSY} even >log 2>&1")
        self.assertEqual(self.advice_on("./job")["cpu-oversubscribed"]["launch"], 2)
        self.assertRegex(self.text, r"2 launches in .* s, and the longest had 2 ranks on 1 node for 1\.")

    def test_check_counts_threads(self) -> None:
        line = f'mpimedic check --json -- "$MPIEXEC" -n 1 taskset -c {FIRST_CPU} {BUSY} even'
        for threads, expected in ("1", []), ("3,2", ["3 threads share 1 CPU"]):
            findings = valid_report(self.shell(line, OMP_NUM_THREADS=threads).stdout)["findings"]
            self.assertEqual([one["summary"].split(",")[0] for one in findings
                              if one["cause"] == "cpu-oversubscribed"], expected)


class SimulatedGpus(AdviceTest):
    def setUp(self) -> None:
        super().setUp()
        self.env.update(SIMULATOR)

    def test_ranks_share_one_of_two(self) -> None:
        job = f"{LAUNCH} {BUSY} gpu_work"
        advice = self.advice_on(job, CUDA_SIM_DEVICES="2")
        self.assertIn("shared 1 GPU and left 1 unused", advice["gpu-binding"]["summary"])
        self.assertNotIn("gpu-binding", self.advice_on(job))
        self.assertNotIn("gpu-binding", self.advice_on(f"{LAUNCH} {BUSY} own_gpu", CUDA_SIM_DEVICES="2"))

    def test_staging_takes_much_of_the_time(self) -> None:
        advice = self.advice_on(f"{LAUNCH} {BUSY} gpu_messages", "--no-direct")
        self.assertIn("`mpimedic check`", advice["slow-staging"]["fixes"][0]["text"])
        self.assertIn(" s staging GPU buffers;", self.text)
        self.assertTrue(0 < self.report["time"]["staging_s"] <= self.report["time"]["mpi_s"])
        self.assertNotIn("slow-staging", self.advice_on(f"{LAUNCH} {BUSY} gpu_work", "--no-direct"))


class TwoNodes(AdviceTest):
    """The InfiniBand port is only a pair of files."""

    def test_tcp_is_slow_only_beside_a_faster_network(self) -> None:
        set_up_two_nodes(self)
        self.script("bin/with-port",
                    """mount -t tmpfs class /sys/class; port=/sys/class/infiniband/mlx5_0/ports/1
            mkdir -p $port; echo '4: ACTIVE' >$port/state; echo InfiniBand >$port/link_layer""")
        job = f"{LAUNCH} {BOTH_NODES} {BUSY} messages"
        self.assertNotIn("slow-transport", self.advice_on(job, before=IN_CLUSTER))
        self.assertRegex(self.text, "2 ranks on 2 nodes .* messages by TCP on wire")
        self.script("bin/later", '(sleep 1; with-port) & exec "$@"')
        advice = self.advice_on(f"{LAUNCH} {BOTH_NODES} later {BUSY} messages 2", before=IN_CLUSTER)
        self.assertIn("though the nodes have InfiniBand", advice["slow-transport"]["summary"])


class Lammps(AdviceTest):
    def job(self, before: str, commands: str) -> str:
        setup = (SOURCE / "tests/programs/third_party/argon.lammps").read_text()
        self.write("input", f"{setup}\n{commands}\n")
        return f"{LAUNCH} {before} lmp -log none -screen none -in input"

    def test_healthy_and_confined(self) -> None:
        seconds = "timer timeout 2 every 10\nrun 100000000"
        self.assertEqual(self.advice_on(self.job("", seconds)), {})
        self.assertEqual(list(self.advice_on(self.job(f"taskset -c {FIRST_CPU}", seconds))),
                         ["cpu-oversubscribed"])

    def test_a_dump_on_a_full_disk(self) -> None:
        (self.here / "small").mkdir()
        self.script("bin/on-small-disk", 'mount -t tmpfs -o size=64k small small && exec "$@"')
        advice = self.advice_on(self.job("", "dump atoms all atom 10 small/dump\nrun 100"),
                                before="unshare --map-root-user --mount on-small-disk")
        self.assertIn("small/dump failed", advice["disk-full"]["summary"])


class Gromacs(AdviceTest):
    def test_a_box_of_water(self) -> None:
        self.write("topol.top", '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n'
                                "[ system ]\nwater\n[ molecules ]\n")
        self.write("grompp.mdp", "dt = 0.001\nnsteps = 800\ncoulombtype = PME\n")
        self.succeeds("gmx solvate -cs -box 3 -o conf.gro -p topol.top && gmx grompp")
        self.assertEqual(self.advice_on(f"{LAUNCH} gmx_mpi mdrun -ntomp 1"), {})
        self.assertIn("% in MPI", self.text)


if __name__ == "__main__":
    unittest.main()
