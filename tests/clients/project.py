"""A person's home and one repository, which last for one test."""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

from apis import Json


class Project:
    def __init__(self, root: Path) -> None:
        self.home, self.repo, self.logs = root / "home", root / "repo", root / "logs"
        programs, scratch = root / "bin", root / "tmp"
        for directory in (self.home, self.repo, self.logs, programs, scratch):
            directory.mkdir()
        (programs / "docket").symlink_to(os.environ["DOCKET_BIN"])
        for name in ("git", "node"):
            (programs / name).symlink_to(shutil.which(name) or name)
        clients = Path(__file__).resolve().parent / "node_modules/.bin"
        # Nothing is inherited, so that no client finds a real key, or takes itself for another agent's child.
        self.env = {
            "PATH": f"{programs}:{clients}:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(scratch),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self.started: list[subprocess.Popen[bytes]] = []
        self.configure(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
        self.git("init", "--quiet", "--initial-branch", "main")
        self.write("greeting.txt", "hello\n")
        self.commit_all("Start")

    def configure(self, path: str, settings: Json | str) -> None:
        """Writes a file in the person's home."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(settings if isinstance(settings, str) else json.dumps(settings))

    def write(self, path: str, text: str) -> None:
        (self.repo / path).write_text(text)

    def git(self, *args: str) -> str:
        return subprocess.check_output(["git", *args], cwd=self.repo, env=self.env, text=True)

    def commit_all(self, message: str) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)

    def docket(self, *args: str) -> Json:
        """Runs the command line on a terminal, as the person in charge does."""
        controller, terminal = pty.openpty()
        with open(controller), open(terminal) as stdin:
            output = subprocess.check_output(["docket", "--json", *args], cwd=self.repo, env=self.env, stdin=stdin)
        return json.loads(output)

    def review(self, review_id: str) -> Json:
        return self.docket("review", "show", review_id)

    def start(self, command: list[str], terminal: int | None = None) -> subprocess.Popen[bytes]:
        """Starts a program in the repository. Without a terminal, its output goes to a log."""
        with open(self.logs / f"{len(self.started)}-{command[0]}.log", "wb") as log:
            stdin, output = (subprocess.DEVNULL, log) if terminal is None else (terminal, terminal)
            process = subprocess.Popen(
                command, cwd=self.repo, env=self.env, stdin=stdin, stdout=output, stderr=output, start_new_session=True
            )
        self.started.append(process)
        return process

    def close(self) -> None:
        for process in self.started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        for log in sorted([*self.logs.glob("*.log"), *self.home.glob(".docket/logs/*.log")]):
            print(f"{log}:\n{log.read_text(errors='replace')[-2000:]}")
