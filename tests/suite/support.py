"""Runs `mpimedic test` as a user does. CTest sets $BUILD to mpimedic's own build."""
import json
import os
import subprocess
import tempfile
import unittest
import xml.etree.ElementTree as xml
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BUILD"])
PROGRAM = BUILD / "bin/mpimedic"


def environment(**variables: str) -> dict[str, str]:
    own = ("MPIMEDIC_", "CTEST_", "TPETRA_", "PETSC_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return {**kept, "no_proxy": "127.0.0.1", **variables}


def quoted(word: str | bytes | Path) -> bytes:
    """A word for CMake, from text or bytes."""
    return b"[==[\n" + os.fsencode(word) + b"]==]"


def add_test(name: str | bytes, *command: str | Path, **properties: str | Path) -> bytes:
    text = b"add_test(" + b" ".join(map(quoted, (name, *command))) + b")\n"
    for key, value in properties.items():
        text += b"set_tests_properties(%s PROPERTIES %s %s)\n" % (quoted(name), key.encode(), quoted(value))
    return text


def shell_test(name: str | bytes, script: str, **properties: str | Path) -> bytes:
    return add_test(name, "sh", "-c", script, **properties)


def mpis(*words: str) -> list[str]:
    return subprocess.check_output([HERE / "../../scripts/mpis", *words], text=True).split()


class SuiteCase(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="mpimedic-suite-")
        self.addCleanup(folder.cleanup)
        self.top = Path(folder.name).resolve()
        self.build = self.top / "the build"
        self.output = self.top / "the results"
        self.build.mkdir()

    def write_suite(self, *tests: bytes, folder: str = ".") -> None:
        (self.build / folder).mkdir(exist_ok=True)
        (self.build / folder / "CTestTestfile.cmake").write_bytes(b"".join(tests))

    def write_script(self, path: Path, text: str) -> Path:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def build_project(self, source: str, *options: str) -> None:
        for words in (["-S", HERE / source, "-B", self.build, *options], ["--build", self.build]):
            done = subprocess.run(["cmake", *words], capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def command(self, *words: str | Path) -> list[str | Path]:
        return [PROGRAM, "test", "--test-dir", self.build, "--output", self.output, *words]

    def run_suite(self, *words: str | Path, status: int,
                  **variables: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(self.command(*words), capture_output=True, text=True, errors="replace",
                              env=environment(**variables), cwd=self.top, timeout=500)
        self.assertEqual(done.returncode, status, done.stdout[-6000:] + done.stderr[-3000:])
        return done

    def report(self) -> dict[str, Any]:
        return json.loads((self.output / "results.json").read_text())

    def results(self, mode: str) -> dict[str, dict[str, Any]]:
        tests = self.report()["tests"]
        return {test["name"]: test["results"][mode] for test in tests if mode in test["results"]}

    def statuses(self, mode: str) -> dict[str, str]:
        return {name: result["status"] for name, result in self.results(mode).items()}

    def junit(self, mode: str) -> xml.Element:
        return xml.parse(self.output / mode / "junit.xml").getroot()

    def cdash(self, mode: str) -> xml.Element:
        return xml.parse(self.output / mode / "Test.xml").getroot()

    def outputs(self, mode: str) -> dict[Any, Any]:
        return {case.get("name"): case.findtext("system-out") for case in self.junit(mode)}
