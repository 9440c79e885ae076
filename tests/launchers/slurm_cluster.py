"""A real Slurm of one node, with accounting. It has its own munge key, state and database.

It needs namespaces of its own: its network is only a loopback, and its daemons end with the test.
"""
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SKIPPED = 77


def enter_namespaces() -> None:
    """Starts this script again inside them."""
    if os.getpid() == 1:
        # The script is a child, since Slurm's daemons leave orphans for process 1 to collect.
        script = os.fork()
        while script != 0:
            child, status = os.wait()
            if child == script:
                sys.exit(status != 0)
        return
    unshare = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0 or subprocess.run(unshare + ["true"], check=False).returncode != 0:
        print("skipped: a Slurm of its own needs root and namespaces")
        sys.exit(SKIPPED)
    os.execvp("unshare", unshare + [sys.executable] + sys.argv)


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.2)


def output_of(*command: str) -> str:
    return subprocess.run(command, text=True, capture_output=True, check=False).stdout


class Cluster:
    def __init__(self) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="mpimedic-slurm-")
        self.root = Path(self.scratch.name)
        self.daemons = []

    def daemon(self, *command: str) -> None:
        with open(self.root / f"{command[0]}.log", "w") as log:
            self.daemons.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log))

    def private_file(self, name: str, content: bytes) -> None:
        (self.root / name).touch(0o600)
        (self.root / name).write_bytes(content)

    def start(self) -> None:
        root = self.root
        os.environ["PATH"] += ":/usr/sbin"
        for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SRUN_"))]:
            del os.environ[name]
        os.environ.update(SLURM_CONF=f"{root}/slurm.conf", MYSQL_UNIX_PORT=f"{root}/database.socket")
        # getaddrinfo gives Slurm no address on a machine that has only 127.0.0.1.
        for command in ("hostname localhost", "ip link set lo up", "ip address add 127.0.0.2/8 dev lo"):
            subprocess.run(command.split(), check=True)

        root.chmod(0o711)
        self.private_file("munge.key", os.urandom(128))
        self.daemon("munged", "--foreground", f"--socket={root}/munge", f"--key-file={root}/munge.key",
                    f"--pid-file={root}/munge.pid", f"--seed-file={root}/munge.seed")
        database = ["--no-defaults", f"--datadir={root}/database", "--user=root"]
        subprocess.run(["mariadb-install-db", *database], check=True, capture_output=True)
        self.daemon("mariadbd", *database, f"--socket={root}/database.socket", "--skip-networking")
        wait_until(lambda: (root / "database.socket").exists() and (root / "munge").exists(), "the database")

        self.private_file("slurmdbd.conf", f"""
            AuthInfo=socket={root}/munge
            DbdHost=localhost
            DbdPort=16819
            PidFile={root}/slurmdbd.pid
            SlurmUser=root
            StorageType=accounting_storage/mysql
            StorageUser=root
            """.encode())
        self.private_file("slurm.conf", f"""
            ClusterName=test
            SlurmctldHost=localhost
            SlurmctldPort=16817
            SlurmdPort=16818
            AuthInfo=socket={root}/munge
            StateSaveLocation={root}/state
            SlurmdSpoolDir={root}/spool
            SlurmctldPidFile={root}/slurmctld.pid
            SlurmdPidFile={root}/slurmd.pid
            AccountingStorageType=accounting_storage/slurmdbd
            AccountingStoragePort=16819
            AccountingStoragePass={root}/munge
            ProctrackType=proctrack/linuxproc
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            MpiDefault=pmi2
            MailProg=/bin/true
            KillWait=5
            NodeName=localhost CPUs=16
            PartitionName=all Nodes=ALL Default=YES
            """.encode())
        self.daemon("slurmdbd", "-D")
        wait_until(lambda: "Cluster" in output_of("sacctmgr", "list", "cluster"), "slurmdbd", 60)
        self.daemon("slurmctld", "-D")
        self.daemon("slurmd", "-D")
        wait_until(lambda: "idle" in output_of("sinfo", "--format=%T"), "the node", 60)

    def logs(self) -> str:
        return "\n".join(f"{log.name}:\n{log.read_text()}" for log in self.root.glob("*.log"))

    def stop(self) -> None:
        for daemon in reversed(self.daemons):
            daemon.kill()
            daemon.wait()
        self.scratch.cleanup()
