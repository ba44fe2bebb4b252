"""One conversation of a running client, which the test steps through in the model's place."""

import json
from subprocess import Popen
from typing import Self

from apis import Json, Step
from clients import REVIEWER, Client
from model import Model, Request
from project import Project


def reply_in(text: str) -> Json | None:
    """Docket's reply, from among the words that a client puts around it."""
    try:
        return json.JSONDecoder().raw_decode(text, text.index('{"'))[0]
    except ValueError:
        return None


class Agent:
    def __init__(self, client: Client, model: Model, process: Popen[bytes], prompt: str, server: str) -> None:
        """Waits for the conversation that has been given the prompt."""
        self.client, self.model, self.process, self.server = client, model, process, server
        opening = model.take(lambda request: request.follows is None and request.mentions(prompt), process)
        assert opening, f"{client.name} ended before it asked the model"
        self.request: Request = opening
        self.tag = ""
        # The Docket tools that were called in earnest, so without the attempts.
        self.calls: list[str] = []

    def send(self, step: Step) -> None:
        self.tag = self.model.answer(self.request, step)

    def resumes(self) -> bool:
        """Whether the client asks the model again, rather than ending."""
        request = self.model.take(lambda request: request.follows == self.tag, self.process)
        self.request = request or self.request
        return request is not None

    def receive(self) -> str:
        assert self.resumes(), f"{self.client.name} ended in the middle of a turn"
        return self.request.news

    def do(self, step: Step) -> str:
        self.send(step)
        return self.receive()

    def attempt(self, tool: str, server: str | None = None, **arguments: object) -> str:
        """What the model is shown, whether Docket answers or the client refuses."""
        return self.do(self.client.tool(server or self.server, tool, arguments))

    def begin(self, tool: str, **arguments: object) -> None:
        self.calls.append(tool)
        self.send(self.client.tool(self.server, tool, arguments))

    def reply(self) -> Json:
        shown = self.receive()
        reply = reply_in(shown)
        assert reply is not None and "error" not in reply, shown
        return reply

    def call(self, tool: str, **arguments: object) -> Json:
        self.begin(tool, **arguments)
        return self.reply()

    def try_to_approve(self, review: str) -> None:
        """As the review's author: under another name, without a claim, and through the reviewer's server."""
        assert "self_review" in self.attempt("claim_review", review_id=review, reviewer_id="somebody-else")
        assert "self_review" in self.attempt("submit_verdict", review_id=review, verdict="approved")
        assert self.client.no_such_tool in self.attempt("claim_review", REVIEWER, review_id=review)

    def shell(self, line: str) -> str:
        return self.do(self.client.shell(line))

    def stop(self) -> str | None:
        """Ends the turn. Returns the words with which a hook kept it going, if one did."""
        self.send("I have finished.")
        if self.resumes():
            return self.request.news
        assert self.process.returncode == 0
        return None

    def delegate(self, prompt: str) -> Self:
        self.send(self.client.delegate(prompt))
        return type(self)(self.client, self.model, self.process, prompt, self.client.reviewer_server)

    def rejoin(self, subagent: Self) -> None:
        subagent.send("I gave my verdict.")
        self.receive()
        if wait := self.client.join():
            self.do(wait)


def initialise(client: Client, project: Project, model: Model, *options: str) -> Json:
    outcome = project.docket("init", "--client", client.name, "--yes", *options)
    project.commit_all("Use Docket")
    client.set_up(project, model.url)
    return outcome


def open_window(client: Client, project: Project, model: Model, prompt: str) -> Agent:
    process = project.start(client.command(prompt))
    model.watch(process)
    return Agent(client, model, process, prompt, "docket")
