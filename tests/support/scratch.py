"""Runs commands as a user would, in a folder of their own. CTest sets $BUILD."""
import os
import shlex
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"]).resolve()
MPIMEDIC = BUILD / "bin/mpimedic"
SIMULATOR = {"LD_LIBRARY_PATH": f"{BUILD}/sim:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")}

Done = subprocess.CompletedProcess[str]


class ScratchTest(unittest.TestCase):
    """The folder is also the home. Its bin is first on PATH, and mpimedic's second."""

    maxDiff = None

    def setUp(self) -> None:
        # Short, since Open MPI puts sockets below TMPDIR.
        folder = tempfile.TemporaryDirectory(prefix="ms", dir="/tmp")
        self.addCleanup(folder.cleanup)
        self.here = Path(folder.name).resolve()
        (self.here / "bin").mkdir()
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("MPIMEDIC_", "XDG_", "CTEST_", "TPETRA_"))}
        self.env.update(HOME=str(self.here), TMPDIR=str(self.here),
                        PATH=f"{self.here}/bin:{MPIMEDIC.parent}:{os.environ['PATH']}",
                        OMPI_MCA_odls_base_sigkill_timeout="0", PRTE_MCA_odls_base_sigkill_timeout="0")

    def shell(self, script: str, **variables: str) -> Done:
        """With the usual stack limit, and no core files."""
        # An open pipe, since Hydra may die of SIGPIPE as it passes the end of the input on.
        reader, writer = os.pipe()
        command = ["bash", "-c", "ulimit -S -c 0 -s 8192\n" + script]
        with subprocess.Popen(command, cwd=self.here, env=self.env | variables, stdin=reader, text=True,
                              errors="replace", stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              start_new_session=True) as process:
            try:
                out, err = process.communicate(timeout=400)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
            finally:
                os.close(reader)
                os.close(writer)
        print(f"$ {script}\n{out[-1500:]}{err[-2500:]}exit status {process.returncode}\n", flush=True)
        return Done(command, process.returncode, out, err)

    def succeeds(self, script: str, **variables: str) -> Done:
        done = self.shell(script, **variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def fails(self, script: str, **variables: str) -> Done:
        done = self.shell(script, **variables)
        self.assertNotEqual(done.returncode, 0)
        return done

    def write(self, name: str, text: str) -> Path:
        path = self.here / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, name: str, body: str) -> None:
        self.write(name, f"#!/bin/bash\n{body}\n").chmod(0o700)

    def write_suite(self, tests: dict[str, str], gpu_tests: str = "") -> None:
        """The CMake build `build`, with a test for each name and command."""
        lines = [f"add_test({name} {' '.join(f'[[{word}]]' for word in shlex.split(command))})"
                 for name, command in tests.items()]
        lines += [f"set_tests_properties({name} PROPERTIES LABELS gpu)" for name in gpu_tests.split()]
        self.write("build/CTestTestfile.cmake", "\n".join(lines) + "\n")
