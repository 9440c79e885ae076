"""The module file, in a login shell. $MODULE_INIT is the script that gives bash its `module` command."""
import shlex
import shutil
import unittest

import support
from support import Done, Word

# Each uses what the guard stands in front of: signal handlers, threads, and the end of a process.
ORDINARY_PROGRAMS = {
    "bash": """
        trap 'echo caught' USR1 SEGV; kill -USR1 $$; kill -SEGV $$; trap -p
        bash -c 'kill -SEGV $$' 2>/dev/null; echo $?
        yes | head -n 2; echo "${PIPESTATUS[@]}"
        ls /proc/self/fd; grep -E '^(Sig[BIC]|Threads)' /proc/self/status
        """,
    "git": """
        git init -q -b main . && seq 1000 >numbers && git add . && git write-tree
        git grep --threads 4 -c 7; git checkout nothing; echo $?
        """,
    "python3": """
        python3 -c 'import signal, concurrent.futures as f
print([signal.getsignal(number) for number in range(1, 16)])
print(sum(f.ThreadPoolExecutor(8).map(abs, range(99))))'
        python3 -X faulthandler -c 'import ctypes; ctypes.string_at(0)' 2>&1 | head -n 1
        echo "${PIPESTATUS[0]}"
        """,
    "make": """
        echo 'int main(void) { return 3; }' >three.c && make -j2 three; ./three; echo $?
        make nothing; echo $?
        """,
    "cmake": """
        echo 'cmake_minimum_required(VERSION 3.22)
project(empty NONE)
add_custom_target(hello ALL echo hello)' >CMakeLists.txt
        cmake -B build . >/dev/null && cmake --build build; cmake -E false; echo $?
        """,
    # The JVM handles its own faults for both of these exceptions.
    "java": """
        echo 'class Faults {
  static int deep(int n) { return deep(n + 1) + 1; }
  public static void main(String[] words) throws Exception {
    Thread thread = new Thread(() -> {
      try { deep(0); } catch (StackOverflowError error) { System.out.println("overflow"); }
      try { System.out.println(((int[]) null).length); }
      catch (NullPointerException error) { System.exit(4); }
    });
    thread.start();
    thread.join();
  }
}' >Faults.java && java -Xcheck:jni Faults.java; echo $?
        """,
    "cc": """
        echo 'int main(void) { return 5; }' >five.c && cc -fsanitize=address five.c && ./a.out; echo $?
        """,
}
SHOW_GUARD = "cat /proc/self/maps | grep -c -m 1 libmpimedic.so || true"
SHOW_VARIABLES = "env | grep -E '^(LD_|ASAN_|MPIMEDIC_)' | sort; command -v mpimedic || true"


class Module(support.InstallCase):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = self.install_build(self.top / "site")
        self.modules = self.prefix / "share/modulefiles"

    def shell(self, script: str, load: bool = True, status: int | None = 0, **variables: str) -> Done:
        """Runs it in a login shell that was started with the module loaded, or without."""
        (self.top / ".bash_profile").write_text('PATH=$PATH_AT_LOGIN\nsource "$MODULE_INIT"\n')
        before = f'source "$MODULE_INIT"; module use {shlex.quote(str(self.modules))}\n'
        before += "module load mpimedic\n" if load else ""
        return self.start("bash", "-c", before + 'PATH_AT_LOGIN=$PATH exec bash --login -c "$0"', script,
                          status=status, **variables)

    def line(self, *words: Word) -> str:
        return shlex.join(map(str, words))

    def test_ordinary_programs_behave_as_before(self) -> None:
        self.assertEqual(self.shell(SHOW_GUARD).stdout, "1\n")
        for program, script in ORDINARY_PROGRAMS.items():
            with self.subTest(program):
                self.assertIsNotNone(shutil.which(program))
                in_empty_folder = f"rm -rf work && mkdir work && cd work || exit\n{script}"
                before, after = (self.shell(in_empty_folder, load) for load in (False, True))
                self.assertNotEqual(before.stdout, "")
                self.assertEqual((after.stdout, after.stderr), (before.stdout, before.stderr))

    def test_a_healthy_job_prints_the_same(self) -> None:
        job = self.line(*self.job(), "--managed")
        before, after = (self.shell(job, load, **self.with_gpu()) for load in (False, True))
        self.assertIn("heat: OK", before.stdout)
        self.assertEqual(after.stdout, before.stdout)
        self.assertIn("MPI_Isend passes managed memory to MPI", after.stderr)
        quiet = self.shell(job, MPIMEDIC_QUIET="1", **self.with_gpu())
        self.assertEqual((quiet.stdout, quiet.stderr), (before.stdout, before.stderr))

    def test_a_crash_stays_one_and_is_explained(self) -> None:
        job = self.line(*self.job())
        before, after = (self.shell(job, load, status=None, **self.with_gpu()) for load in (False, True))
        self.assertNotIn("mpimedic:", before.stderr)
        self.assertIn("Segmentation fault", after.stdout + after.stderr)
        self.assertIn("gpu-buffer-host-mpi (certain)", after.stderr)

    def test_another_mpis_launcher_is_named_and_stops_nothing(self) -> None:
        job = self.line("mpiexec.openmpi", "-n", "2", support.BUILD / "mpi/mpich4/heat", "--managed")
        before, after = (self.shell(job, load, **self.with_gpu()) for load in (False, True))
        self.assertEqual((before.stdout.count("heat: OK"), after.stdout.count("heat: OK")), (2, 2))
        self.assertIn("launcher-mismatch", after.stderr)
        stopped = self.shell(f"mpimedic run -- {job}", status=None, **self.with_gpu())
        self.assertNotIn("heat: OK", stopped.stdout)

    def test_a_user_can_still_have_buffers_staged(self) -> None:
        for words in (["mpimedic", "run", "--"], ["env", "MPIMEDIC_GPU=stage"]):
            self.assertIn("heat: OK", self.shell(self.line(*words, *self.job()), **self.with_gpu()).stdout)

    def test_check_works_beside_it(self) -> None:
        self.shell(self.line("mpimedic", "check", "--", *self.job()), CUDA_VISIBLE_DEVICES="")

    def test_a_user_can_opt_out_and_keep_the_command(self) -> None:
        script = f"{SHOW_GUARD}; type -ap mpimedic | tail -n 1"
        command = f"{self.prefix}/bin/mpimedic\n"
        self.assertEqual(self.shell(script, MPIMEDIC_OFF="no").stdout, f"1\n{command}")
        self.assertEqual(self.shell(script, MPIMEDIC_OFF="1").stdout, f"0\n{command}")
        (self.top / ".config/mpimedic").mkdir(parents=True)
        (self.top / ".config/mpimedic/off").touch()
        self.assertEqual(self.shell(script).stdout, f"0\n{command}")

    def test_unloading_leaves_the_users_own_settings(self) -> None:
        own = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "detect_leaks=0", "MPIMEDIC_GPU": "strict"}
        before = self.shell(SHOW_VARIABLES, load=False, **own).stdout
        opt_out = "mkdir -p .config/mpimedic; touch .config/mpimedic/off"
        after = self.shell(f"{opt_out}; module unload mpimedic; {SHOW_VARIABLES}", **own).stdout
        self.assertEqual(after, before)

    def test_a_link_finds_the_installation_and_a_copy_says_so(self) -> None:
        file = support.only(self.modules.glob("mpimedic/*"))
        self.modules = self.top / "the/modules/of/the/site"
        (self.modules / "mpimedic").mkdir(parents=True)
        (self.modules / "mpimedic/1").symlink_to(file)
        self.assertEqual(self.shell(SHOW_GUARD).stdout, "1\n")
        (self.modules / "mpimedic/1").unlink()
        shutil.copy(file, self.modules / "mpimedic/1")
        done = self.shell('echo "${LD_PRELOAD-none}"')
        self.assertEqual(done.stdout, "none\n")
        self.assertIn("be a link to it", done.stderr)

    def test_a_path_that_cannot_be_preloaded_gives_only_the_command(self) -> None:
        file = support.only(self.prefix.rename(self.top / "my tools").glob("share/modulefiles/mpimedic/*"))
        self.modules = self.top / "modules"
        (self.modules / "mpimedic").mkdir(parents=True)
        (self.modules / "mpimedic/1").symlink_to(file)
        done = self.shell(f"{SHOW_GUARD}; mpimedic exec sh -c '{SHOW_GUARD}'")
        self.assertEqual(done.stdout, "0\n1\n")
        self.assertIn("LD_PRELOAD cannot hold", done.stderr)


if __name__ == "__main__":
    unittest.main()
