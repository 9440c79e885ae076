"""hostile_sizes_test.py MPIMEDIC: input of absurd size is read or refused in little memory and time.

The time is that of the processor, so a busy machine does not count.
"""
import lzma
import os
import resource
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

PROGRAM = os.path.abspath(sys.argv.pop(1))
MEBIBYTE = 1 << 20


def limit() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (400 * MEBIBYTE, 400 * MEBIBYTE))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


class HostileSizes(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name) / "input"

    def expect(self, line: str, content: str | bytes, status: int, words: str) -> None:
        """FILE in the line stands for a file with that content."""
        self.file.write_bytes(content.encode() if isinstance(content, str) else content)
        command = [PROGRAM, *(str(self.file) if word == "FILE" else word for word in line.split())]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              preexec_fn=limit)
        said = done.stdout + done.stderr
        with self.subTest(words):
            self.assertEqual(done.returncode, status, said[:1000])
            self.assertLess(len(said), 10_000)
            self.assertIn(words, said)

    def test_logs(self) -> None:
        packer = zlib.compressobj(wbits=31)
        member = packer.compress(b"a" * 16 * MEBIBYTE) + packer.flush()
        self.expect("explain FILE", member * 1000, 2, "unpacks to more than 500 times its size")
        member = lzma.compress(b"a" * 16 * MEBIBYTE, preset=0)
        self.expect("explain FILE", member * 1000, 2, "unpacks to more than 500 times its size")
        self.expect("explain FILE", "[" * 8 * MEBIBYTE, 0, "No sign of a failure")
        self.expect("explain FILE", "srun: error: n1: tasks 0-999999999: Segmentation fault\n" * 1000,
                    1, "(possible)")

    def test_positions_in_a_world_of_the_largest_size(self) -> None:
        records = "".join(
            f"mpimedic@log wait rank={rank} why=stall state=waiting ms=9 call=MPI_Barrier needs=all more=0 "
            f"exact=1 threads=0 pending=MPI_Barrier:c:1:0:0:{rank + 1} comms=1:{rank}:16777216:99:MPI_Init "
            "parts=0 | a.c\n"
            for rank in range(64))
        self.expect("explain FILE", records + "Killed\n", 1, "ranks 64-16777215 never arrived")

    def test_rules(self) -> None:
        def cause(pattern: str) -> str:
            return f"[[cause]]\nid = 'a'\nsummary = 'a'\nclue = [{{weight = 1, match = {pattern}}}]\n"

        self.expect("explain --rules /dev/zero", "", 2, "4 MiB at most")
        for text, words in (
            ("a = " + "[\n" * MEBIBYTE, "nested"),
            ("[a" + ".a" * MEBIBYTE + "]", "line is longer"),
            (cause("'" + "(" * 2000 + "a*" + ")" * 2000 + "'"), "needs no text"),
            (cause("'abc(((x{99}){99}){99})'"), "repetition"),
            (cause("[" + "'abc',\n" * 100_000 + "]"), "5000 patterns"),
        ):
            self.expect("explain --rules FILE", "version = 1\n" + text, 2, words)

    def test_job_files(self) -> None:
        self.expect("run --dry-run srun --multi-prog /dev/zero", "", 125, "not plain text")
        self.expect("run --dry-run srun --multi-prog FILE", "#" * 65 * MEBIBYTE, 125, "larger than 64 MiB")
        self.expect("run --dry-run jsrun --erf_input FILE", "rank: 0" + ",0" * 20 * MEBIBYTE, 125,
                    "longer than 1 MiB")
        self.expect("run --dry-run jsrun -f FILE", "1::a\n" * 2_000_000, 125, "more than 1000000 lines")
        self.expect("run --dry-run mpiexec.mpich -configfile FILE", ("a : " * 100_000 + "\n") * 100, 125,
                    "more than 1000000 programs")
        self.expect("run --gpu=native jsrun --erf_input FILE", "rank: 0-4294967295: {}\n", 127,
                    "cannot run 'jsrun'")

    def test_saved_checks(self) -> None:
        self.expect("check --compare /dev/zero -- true", "", 2, "larger than 64 MiB")
        for text, words in (
            ("[" * MEBIBYTE, "nests more than"),
            ('{"cells": [' + "{}," * 4 * MEBIBYTE, "more values than"),
            ("{" + "".join(f'"{key}": 0,' for key in range(50_000)) + '"ranks": [' + "{}," * 50_000 + "0]}",
             "not written by `mpimedic check`"),
            ('"' + "a" * MEBIBYTE, "missing closing quote"),
        ):
            self.expect("check --compare FILE -- true", text, 2, words)


unittest.main()
