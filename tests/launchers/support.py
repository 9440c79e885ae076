"""What the tests of the launchers share. BUILD is the build directory."""
import json
import os
import shlex
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any

BUILD = Path(os.environ["BUILD"]).resolve()
MPIMEDIC = str(BUILD / "bin/mpimedic")
GUARD = str(BUILD / "lib/libmpimedic.so")
STAND_IN = Path(__file__).resolve().with_name("stand_in.py")
STAGED = "mpimedic: staged 2 MPI calls (8.0 kB) through host memory on ranks 0-1"


def rank_program() -> str:
    """tests/cli/rank.cpp, for the MPI of `scripts/mpis with`."""
    return str(BUILD / "mpi" / os.environ["MPI_NAME"] / "cli_rank")


def short(words: Iterable[str]) -> str:
    """The words as one line, with EXEC for each step that mpimedic put in."""
    words, result = iter(words), []
    for word in words:
        if word == MPIMEDIC:
            while next(words) != "--":
                pass
            word = "EXEC"
        result.append(word)
    return shlex.join(result)


class InScratchDirectory(unittest.TestCase):
    """Its bin is first on PATH, and its tmp is TMPDIR."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="mpimedic-test-")
        self.addCleanup(scratch.cleanup)
        self.here = Path(scratch.name).resolve()
        (self.here / "tmp").mkdir()
        (self.here / "bin").mkdir()
        self.env = dict(os.environ, TMPDIR=f"{self.here}/tmp", PATH=f"{self.here}/bin:{os.environ['PATH']}")

    def start(self, *command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        # An open pipe, since Hydra may die of SIGPIPE as it passes the end of the input on.
        reader, writer = os.pipe()
        try:
            return subprocess.run(command, cwd=self.here, env=self.env | variables, stdin=reader, text=True,
                                  capture_output=True, timeout=240, check=False)
        finally:
            os.close(reader)
            os.close(writer)

    def mpimedic(self, line: str, **variables: str) -> subprocess.CompletedProcess[str]:
        return self.start(MPIMEDIC, *shlex.split(line), **variables)

    def succeeds(self, line: str, **variables: str) -> subprocess.CompletedProcess[str]:
        result = self.mpimedic(line, **variables)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def assert_staged(self, result: subprocess.CompletedProcess[str]) -> None:
        self.assertIn("received OK", result.stdout)
        self.assertIn(STAGED, result.stderr)
        self.assertNotIn("mpimedic@", result.stdout + result.stderr)

    def assert_no_copy_is_left(self) -> None:
        self.assertEqual(list(self.here.glob("tmp/mpimedic-??????")), [])

    def write(self, name: str, text: str) -> None:
        (self.here / name).write_bytes(text.encode())

    def script(self, name: str, body: str) -> None:
        self.write(name, f"#!/bin/sh\n{body}\n")
        (self.here / name).chmod(0o700)

    def stand_in(self, name: str) -> None:
        self.script(f"bin/{name}", f'exec python3 -S {shlex.quote(str(STAND_IN))} {name} "$@"')

    def recorded(self) -> dict[str, Any]:
        return json.loads((self.here / "recorded.json").read_text())
