"""A client's own interface, on a pseudo-terminal."""

import contextlib
import os
import pty
import re
import termios
import threading

from model import PATIENCE
from project import Project

ESCAPES = re.compile(r"\x1b\[[0-9;?<>=]*[A-Za-z]")


class Terminal:
    def __init__(self, project: Project, command: list[str]) -> None:
        self.controller, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (50, 160))
        self.process = project.start(command, terminal)
        os.close(terminal)
        self.output = b""
        self.changed = threading.Condition()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        # Linux reports the other side's end as an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(self.controller, 65536):
                with self.changed:
                    self.output += chunk
                    self.changed.notify_all()

    def text(self) -> str:
        return ESCAPES.sub("", self.output.decode(errors="replace"))

    def shows(self, pattern: str, seconds: float) -> bool:
        with self.changed:
            return bool(self.changed.wait_for(lambda: re.search(pattern, self.text()), seconds))

    def expect(self, pattern: str) -> None:
        assert self.shows(pattern, PATIENCE), self.text()[-3000:]

    def enter(self, line: str, sign: str) -> None:
        """Types a line, and sends it. The sign is what the client then shows."""
        with self.changed:
            self.output = b""
        os.write(self.controller, line.encode())
        self.expect(re.escape(line))
        # A client takes a return that comes too soon as a part of pasted text.
        for _ in range(PATIENCE):
            os.write(self.controller, b"\r")
            if self.shows(sign, 1):
                return
        raise AssertionError(self.text()[-3000:])
