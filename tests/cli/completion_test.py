"""The Tab key, in the real bash and zsh on a terminal."""
import os
import pty
import re
import select
import signal
import unittest

from scratch import BUILD, ScratchTest

COMPLETIONS = BUILD / "share/completions"
CASES = {
    "ch": "check",
    "--ver": "--version",
    "help exp": "help explain",
    "completion z": "completion zsh",
    "run --gpu nat": "run --gpu native",
    "exec --quiet --gpu=str": "exec --quiet --gpu=strict",
    "run --gpu=stage --hang-after 3 --kill": "run --gpu=stage --hang-after 3 --kill-on-hang",
    "run --report jo": "run --report job.log",
    "run --hang-after jo": "run --hang-after jo",
    "run --fix -- my-lau": "run --fix -- my-launcher",
    "run my-lau": "run my-launcher",
    "run -- my-launcher -n 2 jo": "run -- my-launcher -n 2 job.log",
    "run my-launcher --dry": "run my-launcher --dry",
    "check --io res": "check --io results",
    "explain --json jo": "explain --json job.log",
    "explain job.log --mark": "explain job.log --markdown",
    "explain my\\ l": "explain my log",
    "explain --gp": "explain --gp",
    "test --modes host,st": "test --modes host,staged",
    "test --set host:A=1 --test-dir=res": "test --set host:A=1 --test-dir=results",
}


class Shell(ScratchTest):
    def start(self, command: str, set_up: str) -> None:
        for name in "job.log", "my log", "results/a", "results.txt":
            self.write(name, "")
        self.script("bin/my-launcher", "")
        process, self.terminal = pty.fork()
        if process == 0:
            os.chdir(self.here)
            variables = {"TERM": "dumb", "PS1": "READY> ", "INPUTRC": "/dev/null", "COLUMNS": "500"}
            os.execvpe(command.split()[0], command.split(), self.env | variables)
        self.addCleanup(os.close, self.terminal)
        self.addCleanup(os.waitpid, process, 0)
        self.addCleanup(os.kill, process, signal.SIGKILL)
        self.read_until("READY> ")
        self.enter(set_up + """; mpimedic() { printf '<%s>\\n' "$*"; }; mpimedic""")

    def read_until(self, pattern: str) -> re.Match[str]:
        text = ""
        while not (match := re.search(pattern, text, re.DOTALL)):
            self.assertTrue(select.select([self.terminal], [], [], 120)[0], text)
            text += os.read(self.terminal, 4096).decode(errors="replace")
        return match

    def enter(self, keys: str) -> str:
        """Returns the words that reach mpimedic."""
        os.write(self.terminal, keys.encode() + b"\n")
        return self.read_until(r"<([^<>%]*)>\r\n.*READY> ")[1]

    def assert_completes(self) -> None:
        cases = dict(CASES)
        for command in "run", "exec", "check", "explain", "test":
            flags = re.findall(r"(?m)^  (--[\w-]+)", self.succeeds(f"mpimedic help {command}").stdout)
            for flag in flags:
                if sum(other.startswith(flag[:-1]) for other in flags) == 1:
                    cases[f"{command} {flag[:-1]}"] = f"{command} {flag}"
        self.assertGreater(len(cases), len(CASES) + 40)
        self.assertEqual({typed: self.enter(f"mpimedic {typed}\t").rstrip("=/,") for typed in cases}, cases)


class Bash(Shell):
    def test_alone(self) -> None:
        self.start("bash --norc --noprofile -i", "source <(mpimedic completion bash)")
        self.assert_completes()

    def test_installed_for_the_bash_completion_package(self) -> None:
        self.env["BASH_COMPLETION_USER_DIR"] = str(COMPLETIONS.parent)
        self.start("bash --norc --noprofile -i",
                   "source /usr/share/bash-completion/bash_completion; complete -W --its-own other")
        self.assert_completes()
        self.assertEqual(self.enter("mpimedic run -- other --its\t"), "run -- other --its-own")


class Zsh(Shell):
    def test_installed_in_fpath(self) -> None:
        self.start("zsh -f -i", f"fpath=('{COMPLETIONS}' $fpath); autoload compinit; compinit -u -D")
        self.assert_completes()
        self.enter("unfunction mpimedic _mpimedic; compdef -d mpimedic; source <(mpimedic completion zsh); "
                   """mpimedic() { printf '<%s>\\n' "$*"; }; mpimedic""")
        self.assertEqual(self.enter("mpimedic run --dry\t"), "run --dry-run")


if __name__ == "__main__":
    unittest.main()
