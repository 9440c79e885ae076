"""`mpimedic test` on suites that need no MPI. jsrun is a stand-in that records its words."""
import http.server
import json
import os
import re
import signal
import subprocess
import threading
import time
import unittest
import xml.etree.ElementTree as xml
from collections.abc import Callable
from pathlib import Path

from support import BUILD, PROGRAM, SuiteCase, add_test, environment, shell_test

ALL_MODES = ("--modes", "host,native,staged")
HOST = ("--modes", "host")


def snapshot(folder: Path) -> dict[Path, bytes | bool]:
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def verdicts(site: xml.Element) -> list[tuple[str | None, str | None]]:
    return sorted((test.findtext("FullName"), test.get("Status")) for test in site.findall("Testing/Test"))


class LikeCtest(SuiteCase):
    def write_every_property(self) -> None:
        self.write_script(self.build / "Debug/by_config", "#!/bin/sh\n")
        self.write_script(self.build / "sub/relative", '#!/bin/sh\n[ "${PWD##*/}" = sub ]\n')
        (self.build / "not_executable").write_text("#!/bin/sh\n")
        no_interpreter = self.write_script(self.build / "no_interpreter", "#!/no/such/shell\n")
        late = self.top / "late"
        (self.build / "CTestCustom.cmake").write_text("set(CTEST_CUSTOM_TESTS_IGNORE ignored)\n")
        (self.build / "gpus.json").write_text(
            '{"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "7"}]}]}')
        self.write_suite(
            shell_test("ignored", "false"),
            shell_test("exact_output", "printf a; printf b >&2; printf c",
                       PASS_REGULAR_EXPRESSION="^abc\n?$"),
            shell_test("silent_failure", "exit 3", WILL_FAIL="1", FAIL_REGULAR_EXPRESSION="never"),
            shell_test("no_word_of_ours", "echo fine; exit 1", PASS_REGULAR_EXPRESSION="^fine\n$"),
            shell_test("wrong_output", "echo other", PASS_REGULAR_EXPRESSION="fine"),
            shell_test("should_fail", "true", WILL_FAIL="1"),
            shell_test("crash_is_no_failure", "kill -SEGV $$", WILL_FAIL="1"),
            shell_test("skips", "exit 77", SKIP_RETURN_CODE="77"),
            shell_test("skips_by_output", "echo later", SKIP_REGULAR_EXPRESSION="later"),
            shell_test("disabled", "false", DISABLED="1"),
            shell_test("too_slow", "exec sleep 600", TIMEOUT="0.3"),
            shell_test("environment", '[ "$A" = "b c" ]', ENVIRONMENT="A=b c"),
            shell_test("elsewhere", "[ -f relative ]", WORKING_DIRECTORY=self.build / "sub"),
            shell_test("resources", '[ "$CTEST_RESOURCE_GROUP_0_GPUS" = id:7,slots:1 ]',
                       RESOURCE_GROUPS="gpus:1"),
            add_test("words", "sh", "-c", '[ "$#:$1:$2:$3" = \'3::a;b:${x} "\\[\' ]', "sh", "", "a;b",
                     '${x} "\\['),
            add_test("by_config", "by_config"),
            add_test("missing", self.build / "missing", WILL_FAIL="1"),
            add_test("missing_name", "no-such-program"),
            add_test("not_executable", self.build / "not_executable", WILL_FAIL="1"),
            add_test("no_interpreter", no_interpreter, WILL_FAIL="1"),
            add_test("no_file", "true", REQUIRED_FILES=self.build / "missing"),
            add_test("unavailable", "NOT_AVAILABLE"),
            add_test("built_late", late, FIXTURES_REQUIRED="built", LABELS="chosen"),
            add_test("builds", "cp", "/bin/true", late, FIXTURES_SETUP="built"),
            add_test("cleans", "rm", late, FIXTURES_CLEANUP="built"),
            shell_test("broken_setup", "false", FIXTURES_SETUP="broken"),
            shell_test("after_broken", "true", FIXTURES_REQUIRED="broken"),
            shell_test("twin", "true"), shell_test("twin", "false"), add_test("gone_twin", "no-such-program"),
            b"subdirs(sub)\n")
        self.write_suite(shell_test("twin", "false"), add_test("relative", "relative"),
                         add_test("gone_twin", "no-such-program"), folder="sub")

    def test_every_verdict_is_ctests_own_and_the_build_is_untouched(self) -> None:
        self.write_every_property()
        options = ["-j", "4", "-C", "Debug", "--resource-spec-file", "gpus.json"]
        before = snapshot(self.build)
        self.run_suite(*HOST, "--", *options, status=1)
        self.assertEqual(snapshot(self.build), before)

        (self.build / "DartConfiguration.tcl").write_text(f"BuildDirectory: {self.build}\n")
        subprocess.run(["ctest", "-T", "Test", *options], cwd=self.build, capture_output=True,
                       env=environment())
        own = xml.parse(next(self.build.glob("Testing/*/Test.xml"))).getroot()
        self.assertEqual(verdicts(self.cdash("host")), verdicts(own))
        self.assertEqual({name for name, status in self.statuses("host").items() if status == "passed"},
                         {"exact_output", "silent_failure", "no_word_of_ours", "environment", "elsewhere",
                          "words",
                          "resources", "by_config", "built_late", "builds", "cleans", "relative"})
        results = self.results("host")
        for name, status, cause in (("too_slow", "timeout", "time-limit"),
                                    ("missing", "not run", "program-not-found"),
                                    ("no_file", "not run", "test-not-run"),
                                    ("no_interpreter", "failed", "program-not-executable"),
                                    ("missing_name", "not run", "program-not-found"),
                                    ("wrong_output", "failed", "test-failed")):
            self.assertEqual((results[name]["status"], results[name]["findings"][0]["cause"]),
                             (status, cause))
        self.assertEqual(self.junit("host").get("skipped"), "3")
        self.assertNotIn("notes", results["built_late"])
        self.assertNotIn("test-step", (self.output / "host/Test.xml").read_text())

    def test_selection_brings_its_fixtures(self) -> None:
        self.write_every_property()
        self.run_suite("--", "-L", "chosen", "-E", "exact", status=0)
        self.assertEqual(self.statuses("native"), dict.fromkeys(["built_late", "builds", "cleans"], "passed"))

    def test_rerun_failed_takes_the_builds_failures_or_those_of_any_mode(self) -> None:
        self.write_suite(shell_test("good", "true"), shell_test("bad", "false"),
                         shell_test("off", '[ "$NEKRS_GPU_MPI" != 1 ]'))
        subprocess.run(["ctest"], cwd=self.build, capture_output=True, env=environment())
        self.run_suite("--", "--rerun-failed", status=1)
        self.assertEqual(self.statuses("native"), {"bad": "failed"})
        self.run_suite(status=1)
        self.run_suite("--", "--rerun-failed", status=1)
        self.assertEqual(self.statuses("host"), {"bad": "failed", "off": "passed"})

    def test_namesakes_are_compared_each_with_itself(self) -> None:
        self.write_suite(shell_test("twin", "true"), b"subdirs(sub)\n")
        self.write_suite(shell_test("twin", "exit $NEKRS_GPU_MPI"), folder="sub")
        done = self.run_suite("--json", "--", "-j2", status=1)
        report = json.loads(done.stdout)
        self.assertEqual((report, report["schema"]), (self.report(), 1))
        self.assertEqual([(test["directory"], test["differs"]) for test in report["tests"]],
                         [(".", False), ("./sub", True)])
        self.assertIn("test ./sub/twin fails in native, and passes in host", report["findings"][0]["summary"])


class Switches(SuiteCase):
    def seen(self, mode: str, test: str = "env") -> dict[str, str]:
        return dict(line.split("=", 1) for line in self.outputs(mode)[test].splitlines())

    def test_each_mode_has_its_own(self) -> None:
        show = "env | grep -E '^(TPETRA|PETSC|NEKRS|JULIA|GMX|QUDA|MPI4JAX|MPICH_GPU|OWN)'"
        self.write_suite(
            shell_test("env", show),
            shell_test("own", show, ENVIRONMENT="TPETRA_ASSUME_CUDA_AWARE_MPI=0;PETSC_OPTIONS=-log_view"))
        self.run_suite(*ALL_MODES, "--set", "native:OWN=a=b c", "--set", "staged:QUDA_ENABLE_GDR=0", status=0,
                       MPIMEDIC_SET="host:OWN=1; native:OWN=2", PETSC_OPTIONS="-ksp_view",
                       TPETRA_ASSUME_CUDA_AWARE_MPI="1", GMX_FORCE_GPU_AWARE_MPI="1")
        self.assertEqual(self.seen("host"), {
            "TPETRA_ASSUME_GPU_AWARE_MPI": "0", "PETSC_OPTIONS": "-ksp_view -use_gpu_aware_mpi 0", "OWN": "1",
            "NEKRS_GPU_MPI": "0", "JULIA_MPI_HAS_CUDA": "false", "JULIA_MPI_HAS_ROCM": "false",
            "GMX_DISABLE_DIRECT_GPU_COMM": "1", "QUDA_ENABLE_GDR": "0", "MPI4JAX_USE_CUDA_MPI": "0",
            "JULIA_MPI_HAS_ONEAPI": "false", "MPI4JAX_USE_SYCL_MPI": "0"})
        on = {"TPETRA_ASSUME_GPU_AWARE_MPI": "1", "PETSC_OPTIONS": "-ksp_view -use_gpu_aware_mpi 1",
              "NEKRS_GPU_MPI": "1", "JULIA_MPI_HAS_CUDA": "true", "GMX_FORCE_GPU_AWARE_MPI": "1",
              "GMX_ENABLE_DIRECT_GPU_COMM": "1", "MPI4JAX_USE_CUDA_MPI": "1", "MPI4JAX_USE_SYCL_MPI": "1",
              "JULIA_MPI_HAS_ROCM": "true", "JULIA_MPI_HAS_ONEAPI": "true"}
        self.assertEqual(self.seen("native"), {**on, "QUDA_ENABLE_GDR": "1",
                                               "MPICH_GPU_SUPPORT_ENABLED": "1", "OWN": "a=b c"})
        self.assertEqual(self.seen("staged"), {**on, "QUDA_ENABLE_GDR": "0"})

        own = self.seen("native", "own")
        self.assertEqual([name for name in own if "TPETRA" in name], ["TPETRA_ASSUME_CUDA_AWARE_MPI"])
        self.assertEqual(own["PETSC_OPTIONS"], "-log_view -use_gpu_aware_mpi 1")
        self.assertIn("sets TPETRA_ASSUME_CUDA_AWARE_MPI itself", self.results("native")["own"]["notes"][0])

    def test_an_old_tpetra_gets_the_old_name_alone(self) -> None:
        old = BUILD / "tests/suite/old_tpetra"
        self.write_suite(add_test("direct", old), shell_test("scripted", f"'{old}'; true"),
                         shell_test("own", f"TPETRA_ASSUME_CUDA_AWARE_MPI=own '{old}'"))
        self.run_suite(status=0)
        for mode, line in (("host", "aware=0 names=1\n"), ("native", "aware=1 names=1\n")):
            self.assertEqual(self.outputs(mode),
                             {"direct": line, "scripted": line, "own": "aware=own names=1\n"})

    def test_jsrun_gets_spectrums_flag_however_it_is_started(self) -> None:
        # Like a launcher on another node, it passes no variable on.
        jsrun = self.write_script(self.top / "bin/jsrun", """#!/usr/bin/env bash
while [[ $1 == -* ]]; do printf '[%s][%s]' "$1" "$2"; shift 2; done
exec env -i PATH="$PATH" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$@"
""")
        (self.top / "run.cmake").write_text(f'execute_process(COMMAND "{jsrun}" -p 4 printenv NEKRS_GPU_MPI)')
        rank = "printenv NEKRS_GPU_MPI"
        self.write_suite(add_test("many", jsrun, "-p", "4", *rank.split()),
                         add_test("one", jsrun, "-p", "1", *rank.split()),
                         add_test("merged", jsrun, "-M", "-async", "-p", "4", *rank.split()),
                         add_test("unknown", jsrun, "--new", "4", "echo", "ran"),
                         shell_test("shell", f"jsrun -p 4 {rank} 2>&1 | cat"),
                         add_test("cleared", "env", "-i", jsrun, "-p", "4", *rank.split()),
                         shell_test("dropped", f"env -u LD_PRELOAD A=/jsrun jsrun -p 4 {rank}"),
                         add_test("cmake", "cmake", "-P", self.top / "run.cmake"))
        self.run_suite(*ALL_MODES, status=0, PATH=f"{jsrun.parent}:{os.environ['PATH']}")
        for mode, flag, on in (("host", "", 0), ("native", "-gpu", 1), ("staged", "-disable_gpu_hooks", 1)):
            many = f"[-M][{flag}]" * bool(flag) + f"[-p][4]{on}\n"
            self.assertEqual(self.outputs(mode), {
                **dict.fromkeys(["many", "shell", "cleared", "dropped", "cmake"], many),
                "one": f"[-M][-disable_gpu_hooks][-p][1]{on}\n",
                "merged": f"[-M][{(flag + ' -async').strip()}][-p][4]{on}\n", "unknown": "[--new][4]ran\n"})
        self.assertIn("--new", self.results("native")["unknown"]["notes"][0])

    def test_they_enter_a_container_unless_its_line_sets_them(self) -> None:
        runtime = self.write_script(self.top / "bin/apptainer", """#!/bin/sh
while [ "$1" != image ]; do [ "$1" = --env ] && own=$2; shift; done
shift
exec env -i PATH="$PATH" $own "$@"
""")
        self.write_suite(add_test("inside", runtime, "exec", "--cleanenv", "--env", "QUDA_ENABLE_GDR=own",
                                  "image", "printenv", "NEKRS_GPU_MPI", "QUDA_ENABLE_GDR"))
        self.run_suite(status=0)
        self.assertEqual([self.outputs(mode)["inside"] for mode in ("host", "native")],
                         ["0\nown\n", "1\nown\n"])

    def test_a_job_file_gets_the_flag_and_the_switches_and_leaves_no_copy(self) -> None:
        jsrun = self.write_script(self.top / "bin/jsrun", """#!/bin/sh
echo "$1 $2" > seen
env -i PATH="$PATH" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" $(cut -d: -f3- "$4") >> seen
# Its parent is the step, which ctest ends like this at a time limit.
kill -KILL $PPID
""")
        (self.build / "apps").write_text("2 : : printenv OWN PETSC_OPTIONS\n")
        self.write_suite(add_test("apps", jsrun, "-f", "apps"))
        value = "a b+41 #c:d//e'"
        self.run_suite("--modes", "native", "--set", f"native:OWN={value}", status=1, TMPDIR=str(self.top))
        self.assertEqual((self.build / "seen").read_text(), f"-M -gpu\n{value}\n-use_gpu_aware_mpi 1\n")
        self.assertEqual(list(self.top.rglob("mpimedic-??????")), [])


class Results(SuiteCase):
    def test_gpu_tests_without_a_gpu_fail_everywhere(self) -> None:
        self.write_suite(shell_test("setup", "true", FIXTURES_SETUP="f"), shell_test("other", "true"),
                         shell_test("labelled", "echo ok", LABELS="Cuda", PASS_REGULAR_EXPRESSION="ok",
                                    FIXTURES_REQUIRED="f"),
                         shell_test("skipped", "exit 77", LABELS="gpu", SKIP_RETURN_CODE="77"),
                         shell_test("on_device", "true"))
        self.run_suite(*HOST, "--gpu-tests", "device$", "--", "-E", "other", status=1)
        self.assertEqual(verdicts(self.cdash("host")), [("./labelled", "failed"), ("./on_device", "failed"),
                                                        ("./setup", "passed"), ("./skipped", "notrun")])
        self.assertEqual([failure.get("type") for failure in self.junit("host").iter("failure")],
                         2 * ["gpu-not-used"])
        self.assertEqual([finding["cause"] for finding in self.report()["findings"]], ["gpu-not-used"])

    def test_names_and_output_stay_text_and_files_private(self) -> None:
        markup = "<script>alert(1)</script>&\"']]>"
        odd = b"bad\xff\x01\x1b[31m\n\xef\xbf\xbf;$(x)"
        self.write_suite(shell_test(markup, r"printf '<b>]]>\1\377\0\33[1m'; false"),
                         shell_test(odd, "false"),
                         add_test(b"gone" + odd, "no-such-program"), shell_test("größe 測試", "true"),
                         shell_test("huge", "yes '<i>' | head -c 5000000; false"))
        done = self.run_suite(*HOST, status=1)
        shown = "bad\ufffd\ufffd\ufffd[31m \ufffd;$(x)"
        names = [markup, shown, "gone" + shown, "größe 測試", "huge"]
        self.assertEqual(list(self.results("host")), names)
        self.assertEqual(list(self.outputs("host")), names)
        self.assertTrue(self.outputs("host")[markup].startswith("<b>]]>"))
        self.assertEqual(self.cdash("host").findtext("Testing/Test/Name"), markup)
        page = (self.output / "index.html").read_text()
        self.assertFalse(re.search("<script|<b>|<i>|[\0-\10\13-\37]", page))
        self.assertLess(len(page), 50_000)
        self.assertNotIn("\x1b", done.stdout[done.stdout.index("\nMode "):])
        self.assertEqual([path for path in (self.output,
                                            *self.output.rglob("*")) if path.stat().st_mode & 0o77], [])

    def test_the_cause_is_found_past_what_ctest_keeps_of_the_output(self) -> None:
        ending = "echo 'app: error while loading shared libraries: libx.so: cannot open shared object file'"
        self.write_suite(shell_test("long", f"seq 200000; {ending}; exit 127"),
                         shell_test("killed", "kill -KILL $$"))
        self.run_suite(*HOST, status=1)
        causes = {name: result["findings"][0]["cause"] for name, result in self.results("host").items()}
        self.assertEqual(causes, {"long": "missing-library", "killed": "killed"})

    def test_a_tests_own_mpimedic_run_speaks_as_ever(self) -> None:
        srun = self.write_script(self.top / "bin/srun", "#!/bin/sh\n")
        self.write_suite(add_test("own", PROGRAM, "run", "--report", "/dev/stdout", "false",
                                  PASS_REGULAR_EXPRESSION="mpimedic: ", FAIL_REGULAR_EXPRESSION="mpimedic@"),
                         add_test("on_cpu", PROGRAM, "run", "true", LABELS="gpu"),
                         add_test("unheard", PROGRAM, "run", srun, "-e", "errors", "app", LABELS="gpu"),
                         add_test("flagless", PROGRAM, "run", "--dry-run", "jsrun", "-p4", "app",
                                  PASS_REGULAR_EXPRESSION="^jsrun -p4 "))
        self.run_suite(*HOST, status=1)
        self.assertEqual(self.statuses("host"),
                         {"own": "passed", "on_cpu": "failed", "unheard": "passed", "flagless": "passed"})
        self.assertIn("could not be seen", self.results("host")["unheard"]["notes"][0])

    def test_repeats_give_each_attempts_time(self) -> None:
        self.write_suite(shell_test("one", "true"))
        self.run_suite("--", "--repeat", "until-fail:3", status=0)
        self.assertEqual(len(self.results("native")["one"]["attempts"]), 3)
        self.assertGreater(self.report()["speed"][0]["noise_seconds"], 0)


class Dashboard(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self) -> None:
        self.server.uploads.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        reply = b"<cdash><status>OK</status><buildId>1</buildId></cdash>"
        self.send_response(200 if self.path.startswith("/submit.php") else 404)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass


class Submit(SuiteCase):
    def setUp(self) -> None:
        super().setUp()
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Dashboard)
        self.server.uploads = []
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.write_suite(shell_test("a<b", "exit $NEKRS_GPU_MPI"))
        (self.build / "DartConfiguration.tcl").write_text(
            f"Site: node7\r\nBuildName: gcc\r\nSubmitURL: {self.url}/submit.php?project=P\r\n")

    def test_each_mode_is_a_build_of_its_own(self) -> None:
        self.run_suite(status=1)
        self.assertEqual(self.server.uploads, [])
        self.run_suite("--submit", "--", "--group", "Continuous", status=1)
        sites = [xml.fromstring(body) for path, body in self.server.uploads if "Test.xml" in path]
        self.assertEqual([(site.get("Name"), site.get("BuildName"), verdicts(site)) for site in sites],
                         [("node7", "gcc-host", [("./a<b", "passed")]),
                          ("node7", "gcc-native", [("./a<b", "failed")])])
        self.assertTrue(sites[0].get("BuildStamp").endswith("-Continuous"))
        self.assertEqual(self.junit("native").get("name"), "gcc-native")

    def test_a_refused_upload_loses_no_result(self) -> None:
        done = self.run_suite("--submit", "--submit-url", f"{self.url}/wrong", status=2)
        self.assertIn("could not submit", done.stderr)
        self.assertEqual(self.statuses("native"), {"a<b": "failed"})


class Interruption(SuiteCase):
    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def processes(self) -> list[Path]:
        found = []
        for file in Path("/proc").glob("[0-9]*/environ"):
            try:
                if f"MARK={self.top}".encode() in file.read_bytes():
                    found.append(file.parent)
            except OSError:
                pass
        return found

    def interrupt(self, send: Callable[[int], None], before: str = "") -> int:
        started = self.top / "started"
        self.write_suite(
            shell_test("excluded", "false"), shell_test("good", "true"),
            shell_test("bad", "echo '9/9 Test #1: good ....***Failed 0.01 sec'; false"),
            shell_test("skips", "exit 77", SKIP_RETURN_CODE="77"),
            shell_test("long",
                       f"[ $NEKRS_GPU_MPI = 0 ] && exit; {before} setsid sleep 600 & touch {started}; wait"),
            shell_test("never", "true"), add_test("missing", "no-such-program", DISABLED="1"))
        with subprocess.Popen(self.command("--", "-E", "excluded", "--output-on-failure"),
                              start_new_session=True,
                              env=environment(MARK=str(self.top)), stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
            self.wait_until(started.exists)
            self.assertGreater(len(self.processes()), 3)
            send(run.pid)
            return run.wait(120)

    def check_kept(self, status: int) -> None:
        self.assertEqual((status, self.processes()), (2, []))
        unfinished = ["long", "never", "missing"]
        skipped = dict.fromkeys(["skips", *unfinished], "skipped")
        self.assertEqual(self.statuses("native"), {"good": "passed", "bad": "failed", **skipped})
        self.assertEqual(list(self.outputs("native")), ["good", "bad", "skips", *unfinished])
        self.assertEqual([case.get("name") for case in self.junit("native")
                          if case.find("skipped[@message='the run was interrupted']") is not None],
                         unfinished)
        self.assertTrue(self.outputs("native")["bad"].startswith("9/9 Test"))
        self.assertEqual([(mode["complete"], mode["passed"]) for mode in self.report()["modes"]],
                         [(True, 3), (False, 1)])
        self.assertIn("interrupted by SIG", (self.output / "index.html").read_text())

    def test_ctrl_c(self) -> None:
        self.check_kept(self.interrupt(lambda pid: os.killpg(pid, signal.SIGINT)))

    def test_sigterm_to_mpimedic_alone_and_a_test_that_ignores_it(self) -> None:
        self.check_kept(self.interrupt(lambda pid: os.kill(pid, signal.SIGTERM), before="trap '' TERM;"))

    def test_sigkill_keeps_what_has_been_stored_meanwhile(self) -> None:
        def kill_once_stored(pid: int) -> None:
            self.wait_until(lambda: len(self.statuses("native")) == 3)
            os.kill(pid, signal.SIGKILL)

        self.interrupt(kill_once_stored)
        self.wait_until(lambda: not self.processes())
        self.assertEqual(len(self.statuses("host")), 6)
        self.assertEqual(self.statuses("native"), {"good": "passed", "bad": "failed", "skips": "skipped"})
        self.assertEqual(list(self.outputs("native")), ["good", "bad", "skips"])
        self.assertEqual(self.report()["problems"], ["the run has not come to its end"])


class BadInput(SuiteCase):
    def test_it_is_named_and_no_test_runs(self) -> None:
        self.assertIn("holds no CTestTestfile.cmake", self.run_suite(status=2).stderr)
        self.write_suite(add_test("marks", "touch", self.top / "ran"))
        for words, complaint in (
                (["--modes", "host,fast"], "'host,fast' for --modes"),
                (["--set", "A=1"], "MODE:VARIABLE=VALUE"), (["--set", "host:1A=1"], "MODE:VARIABLE=VALUE"),
                (["--set", "host:A B=1"], "MODE:VARIABLE=VALUE"), (["--submit"], "names no server"),
                (["--test-dir", "nowhere"], "cannot open the build"), (["build"], "--test-dir"),
                (["--gpu-tests", "("], "no regular expression"), (["--", "-N"], "runs no test"),
                (["--", "-D", "Nightly"], "--submit"), (["--", "--output-junit", "x"], "junit.xml"),
                (["--", "-R", "nothing"], "no test to run"), (["--output", self.build], "not mpimedic's"),
                (["--output", self.build / "CTestTestfile.cmake/x"], "cannot write")):
            with self.subTest(words):
                self.assertIn(complaint, self.run_suite(*words, status=2).stderr)
        self.assertIn("for MPIMEDIC_MODES", self.run_suite(status=2, MPIMEDIC_MODES="all").stderr)
        self.assertIn("no ctest on PATH", self.run_suite(status=2, PATH=str(self.top)).stderr)
        self.write_suite(b"add_test(unclosed\n")
        self.assertIn("cannot read the tests", self.run_suite(status=2).stderr)
        self.assertFalse((self.top / "ran").exists())

    def test_a_folder_takes_one_run_at_a_time_and_keeps_the_users_files(self) -> None:
        self.write_suite(add_test("inner", *self.command(),
                                  PASS_REGULAR_EXPRESSION="another `mpimedic test`"))
        self.run_suite(status=0)
        (self.output / "notes.txt").write_text("mine")
        subprocess.run([PROGRAM, "test"], check=True, capture_output=True, cwd=self.build,
                       env=environment(MPIMEDIC_OUTPUT=str(self.output), MPIMEDIC_MODES="Staged"))
        self.assertEqual(sorted(path.name for path in self.output.glob("[!.]*")),
                         ["index.html", "notes.txt", "results.json", "staged"])


if __name__ == "__main__":
    unittest.main()
