"""Runs `mpimedic explain` as a user does: command_test.py MPIMEDIC"""
import gzip
import json
import lzma
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

PROGRAM = os.path.abspath(sys.argv.pop(1))
STORED_RULES = Path(__file__).resolve().parents[1] / "stored/rules-1.toml"
HEALTHY = b"step 1\nstep 2\n"
FAILED = HEALTHY + (b"/home/ada/app: error while loading shared libraries: "
                    b"libfoo.so.1: cannot open shared object file\n")
SITE_RULES = """version = 1
[[cause]]
id = "missing-library"
fix = [{text = "module load foo"}]
[[cause]]
id = "licence"
summary = "no licence"
clue = [{match = "no seat is free", weight = 95}]
"""
PACKERS = ["gzip", "xz", "zstd", "bzip2", "lz4"]


def pack(packer: str, text: bytes) -> bytes:
    small_blocks = ["-B4"] if packer == "lz4" else []
    return subprocess.run([packer, "-1", *small_blocks], input=text, capture_output=True, check=True).stdout


def explain(*words: str, text: bytes = b"", program: str = PROGRAM,
            **variables: str) -> subprocess.CompletedProcess[bytes]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MPIMEDIC_")}
    return subprocess.run([program, "explain", *words], input=text, capture_output=True, timeout=60,
                          env={**environment, **variables})


def first_finding(*words: str, **options: Any) -> dict[str, Any]:
    return json.loads(explain("--json", *words, **options).stdout)["findings"][0]


class Explain(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        os.chdir(directory.name)
        Path("ok.log").write_bytes(HEALTHY)
        Path("job.log").write_bytes(FAILED)

    def assert_refused(self, done: subprocess.CompletedProcess[bytes], part: str) -> None:
        self.assertEqual((done.returncode, done.stdout), (2, b""))
        self.assertIn(part, done.stderr.decode())

    def test_a_healthy_log_has_no_finding(self) -> None:
        done = explain("ok.log")
        self.assertEqual((done.returncode, done.stdout, done.stderr),
                         (0, b"No sign of a failure in the 2 lines read.\n", b""))
        gpu = {"staged_calls": 0, "staged_bytes": 0, "native_calls": 0, "direct_calls": 0}
        self.assertEqual(json.loads(explain("--json").stdout), {"schema": 1, "findings": [], "gpu": gpu})

    def test_a_finding_in_text_and_json(self) -> None:
        done = explain("job.log")
        self.assertEqual((done.returncode, done.stderr), (1, b""))
        self.assertRegex(done.stdout.decode(), r"^missing-library \(certain\): .*\n  evidence: job.log:3: ")
        finding = json.loads(explain(text=FAILED + b"\xff", MPIMEDIC_JSON="yes").stdout)["findings"][0]
        self.assertEqual(list(finding)[:6], ["cause", "confidence", "summary", "ranks", "evidence", "fixes"])

    def test_files_and_standard_input_are_one_job(self) -> None:
        for words, name in ((("ok.log", "job.log"), "job.log"), (("ok.log", "-"), "<stdin>"),
                            ((), "<stdin>")):
            evidence = first_finding(*words, text=FAILED)["evidence"][0]
            self.assertEqual((evidence["file"], evidence["line"]), (name, 3))

    def test_a_folder_is_one_job(self) -> None:
        for rank, text in (2, HEALTHY), (10, FAILED):
            os.makedirs(f"out/rank.{rank}")
            Path(f"out/rank.{rank}/stderr").write_bytes(text)
        shutil.copy("/bin/true", "out/program")
        self.assertEqual(first_finding("out")["evidence"][0]["file"], "out/rank.10/stderr")

    def test_only_what_happened_is_evidence(self) -> None:
        for line in (b"+ grep -q 'oom-kill event' prev.log",
                     b"# restart if CANCELLED AT 12:00 DUE TO TIME LIMIT",
                     b"if grep -q 'Segmentation fault' out; then", b"++ echo 'Disk quota exceeded'"):
            self.assertEqual(explain(text=HEALTHY + line + b"\n").stdout,
                             b"No sign of a failure in the 3 lines read.\n")
            findings = json.loads(explain("--json", text=line + b"\n" + FAILED).stdout)["findings"]
            self.assertEqual([one["cause"] for one in findings], ["missing-library"])

    def test_an_unknown_failure_gets_its_first_error(self) -> None:
        log = (b"cannot find a restart file\n" + HEALTHY * 40
               + b"7: [n042:311] UCX  ERROR the flux gate is ajar\n"
               b"3: solver: could not go on\nsrun: error: n042: task 7: Exited with exit code 9\n"
               b"fatal: later\n")
        report = json.loads(explain("--json", text=log).stdout)
        self.assertEqual(report["findings"], [])
        self.assertEqual({key: report["first_error"][key] for key in ("line", "layer", "rank", "node")},
                         {"line": 82, "layer": "UCX", "rank": 7, "node": "n042"})
        self.assertRegex(explain(text=log).stdout.decode(),
                         "from UCX, on rank 7, on node n042, .*\n  <stdin>:82: ")

    def test_there_is_no_false_all_clear(self) -> None:
        stall = (b"mpimedic@log wait rank=0 why=stall state=waiting ms=300000 call=MPI_Recv needs=all "
                 b"more=0 exact=1 threads=0 comms=1:0:2:0: pending=MPI_Recv:r:1:1:7:1 parts=0 | a.c:1")
        for line in b"solver: aborting", b"rank 3 caught signal 15", b"KeyError: 'steam'", stall:
            self.assertNotIn(b"No sign", explain(text=HEALTHY + line + b"\n").stdout)

    def test_packed_logs_with_several_members(self) -> None:
        for packer in PACKERS:
            with self.subTest(packer):
                packed = pack(packer, HEALTHY) + pack(packer, FAILED)
                os.mkdir(packer)
                Path(packer, "job").write_bytes(packed)
                Path(packer, "core.7").write_bytes(pack(packer, Path("/bin/sh").read_bytes()))
                for finding in (first_finding(f"{packer}/job"), first_finding(packer),
                                first_finding(text=packed)):
                    self.assertEqual(finding["evidence"][0]["line"], 5)
                self.assertIn(b"The log is empty", explain(text=pack(packer, b"")).stdout)

    def test_a_packed_log_that_is_cut_short_is_not_called_healthy(self) -> None:
        steps = b"".join(b"step %d\n" % (step * step) for step in range(100_000))
        for packer in PACKERS:
            for text, status in (HEALTHY, 2), (steps, 2), (FAILED + steps, 1):
                with self.subTest(packer):
                    done = explain(text=pack(packer, text)[:-12])
                    self.assertEqual(done.returncode, status)
                    self.assertIn(b"cut short", done.stderr)

    def test_text_may_start_like_packed_data(self) -> None:
        self.assertEqual(first_finding(text=b"BZh solver\n" + FAILED), first_finding(text=b"a\n" + FAILED))

    def test_broken_gzip_is_reported_and_what_was_read_counts(self) -> None:
        whole = gzip.compress(FAILED)
        for packed, status, reason in ((whole[:-6], 1, b"cut short"),
                                       (gzip.compress(HEALTHY)[:-6], 2, b"cut short"),
                                       (whole[:-8] + bytes(8), 1, b"damaged")):
            done = explain(text=packed)
            self.assertEqual(done.returncode, status, reason)
            self.assertIn(reason, done.stderr)

    def test_what_cannot_be_done_is_refused(self) -> None:
        self.assert_refused(explain("job.log", "absent.log"), "absent.log: No such file")
        os.mkdir("empty")
        self.assert_refused(explain("empty"), "holds no file")
        self.assert_refused(explain(text=gzip.compress(lzma.compress(FAILED))), "packed twice")
        self.assert_refused(explain(text=b"PK\x03\x04" + FAILED), "zip archive")
        self.assert_refused(explain(PROGRAM), "is a program or a core file")
        self.assert_refused(explain("--jsno"), "--jsno")
        self.assert_refused(explain("--json", "--markdown"), "only one")
        self.assert_refused(explain(MPIMEDIC_JSON="perhaps"), "MPIMEDIC_JSON")
        self.assert_refused(explain("--mpi", "lam"), "unknown MPI 'lam'")
        self.assert_refused(explain("--rules", "absent.toml"), "absent.toml: No such file")
        self.assert_refused(explain("--rules", "ok.log"), "ok.log:1: ")

    def test_site_rules_from_each_place(self) -> None:
        for directory in ("bin", "etc/mpimedic/rules.d", "rules"):
            os.makedirs(directory)
        Path("rules/site.toml").write_bytes(b"\xef\xbb\xbf" + SITE_RULES.replace("\n", "\r\n").encode())
        shutil.copy("rules/site.toml", "etc/mpimedic/rules.d")
        installed = shutil.copy(PROGRAM, "bin")
        self.assertNotEqual(first_finding("job.log")["fixes"][0]["text"], "module load foo")
        for finding in (first_finding("--rules", "rules", "job.log"),
                        first_finding("job.log", program=installed),
                        first_finding("job.log", MPIMEDIC_RULES=":rules/site.toml:rules")):
            self.assertEqual([fix["text"] for fix in finding["fixes"]].count("module load foo"), 1)
            self.assertEqual(finding["fixes"][0]["text"], "module load foo")
        self.assertEqual(first_finding("--rules", "rules", text=b"No seat\nis free")["cause"], "licence")

    def test_stored_rules_of_version_1_load(self) -> None:
        log = b"SiteMPI release 3.1\nsitequeue started\nlicence server up\ncheckout failed for flow\n"
        finding = first_finding("--rules", str(STORED_RULES), text=log)
        self.assertEqual((finding["summary"], finding["fixes"][0]["text"]),
                         ("the solver got no licence for flow", "ask for a seat"))

    def test_markdown_masks_names_from_the_whole_log(self) -> None:
        log = b"[grace@login1 ~]$ ./job\n" + FAILED.replace(b"/app", b"/grace-runs/app")
        text = explain("--markdown", text=log).stdout.decode()
        self.assertIn("/home/USER/USER-runs/app", text)
        self.assertNotRegex(text, r"\b(ada|grace)\b")

    def test_a_huge_line_needs_little_memory(self) -> None:
        with subprocess.Popen([PROGRAM, "explain"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            for _ in range(150):
                process.stdin.write(b"1.234567 " * 120_000)
            status = Path(f"/proc/{process.pid}/status").read_text()
            output, _ = process.communicate(FAILED)
        self.assertLess(int(status.split("VmHWM:")[1].split()[0]), 50_000)
        self.assertIn(b"<stdin>:3: ", output)

    def test_progress_shows_on_a_terminal_and_is_erased(self) -> None:
        controller, terminal = pty.openpty()
        with subprocess.Popen([PROGRAM, "explain"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                              stderr=terminal) as process:
            os.close(terminal)
            for _ in range(2):
                process.stdin.write(HEALTHY * 50_000)
                time.sleep(0.15)
        shown = b""
        while not shown.endswith(b"\r\x1b[K"):
            shown += os.read(controller, 4096)
        os.close(controller)
        self.assertRegex(shown, rb"^\rreading \d+ MB")


unittest.main()
