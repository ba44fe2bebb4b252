"""A model on loopback whose every step the test chooses: a client's request waits until the test answers it."""

import itertools
import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import Popen

from apis import Api, Json, Step, api_at, texts

# Seconds after which a test gives up. Nothing that passes waits this long.
PATIENCE = 60


class Request:
    def __init__(self, api: Api, body: Json) -> None:
        self.api = api
        self.body = body
        self.answer: Future[str] = Future()
        history = api.history(body)
        spoken = [index for index, entry in enumerate(history) if api.is_from_model(entry)]
        tags = re.findall(r"step_\d+", json.dumps([history[index] for index in spoken]))
        # The step that this request follows. A new conversation follows none.
        self.follows = tags[-1] if tags else None
        # What the client added since then: a tool's result, or a hook's words.
        self.news = "\n".join(texts(history[spoken[-1] + 1 :] if spoken else history))

    def mentions(self, words: str) -> bool:
        """Whether the words are anywhere before the model, including the system prompt and the tools."""
        return json.dumps(words)[1:-1] in json.dumps(self.body)


class Model(ThreadingHTTPServer):
    def __init__(self, logs: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.logs = logs
        self.numbers = itertools.count(1)
        self.changed = threading.Condition()
        self.waiting: list[Request] = []

    def ask(self, request: Request) -> str:
        # Clients also ask for titles and summaries, and offer no tools then.
        if not request.api.has_tools(request.body):
            return request.api.stream("Nothing to add.", "aside")
        (self.logs / f"request-{next(self.numbers):03}.json").write_text(json.dumps(request.body, indent=1))
        with self.changed:
            self.waiting.append(request)
            self.changed.notify_all()
        return request.answer.result()

    def answer(self, request: Request, step: Step) -> str:
        """Returns the step's tag."""
        tag = f"step_{next(self.numbers)}"
        print(f"{tag}: {step}")
        request.answer.set_result(request.api.stream(step, tag))
        return tag

    def watch(self, process: Popen[bytes]) -> None:
        """Lets `take` notice the end of a process."""

        def report() -> None:
            process.wait()
            with self.changed:
                self.changed.notify_all()

        threading.Thread(target=report, daemon=True).start()

    def take(self, fits: Callable[[Request], bool], process: Popen[bytes]) -> Request | None:
        """The next request that fits, or None once the process that would send it has ended."""
        with self.changed:
            is_settled = self.changed.wait_for(
                lambda: any(map(fits, self.waiting)) or process.returncode is not None, PATIENCE
            )
            assert is_settled, f"the request did not come; others: {[other.news[-300:] for other in self.waiting]}"
            request = next(filter(fits, self.waiting), None)
            if request:
                self.waiting.remove(request)
                print(f"after {request.follows}: {request.news[-1500:]}" if request.follows else "a new conversation")
            return request


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = api_at(self.path)
        if api is None:
            self.send_error(404)
            return
        events = self.server.ask(Request(api, json.loads(body))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(events)))
        self.end_headers()
        self.wfile.write(events)

    def log_message(self, format: str, *args: object) -> None:
        pass
