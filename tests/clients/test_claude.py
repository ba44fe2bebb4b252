"""Where Claude Code differs: it enters worktrees by itself, and a hook can wake an idle window."""

import json

from agent import Agent, initialise, open_window
from apis import Call
from clients import KEY, Claude
from model import Model
from project import Project
from terminal import Terminal


def test_docket_follows_an_agent_into_a_worktree(project: Project, model: Model) -> None:
    client = Claude()
    initialise(client, project, model)
    author = open_window(client, project, model, "Say farewell")
    author.do(Call("EnterWorktree", {"name": "farewell"}))
    project.write(".claude/worktrees/farewell/farewell.txt", "goodbye\n")
    project.write("greeting.txt", "somebody else's work\n")
    review = author.call("create_review", intent="Say farewell", from_git="worktree")
    assert [file["path"] for file in review["affected_files"]] == ["farewell.txt"]


def test_a_verdict_wakes_an_idle_window(project: Project, model: Model) -> None:
    client = Claude()
    initialise(client, project, model, "--reviewer", "human")
    welcomed = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
    project.configure(".claude.json", json.loads((project.home / ".claude.json").read_text()) | welcomed)
    terminal = Terminal(project, ["claude", "--permission-mode", "default", "Greet the world"])
    model.watch(terminal.process)
    author = Agent(client, model, terminal.process, "Greet the world", "docket")
    project.write("greeting.txt", "hello, world\n")
    review = author.call("create_review", intent="Greet the world", from_git="worktree")["review_id"]
    author.send("Proposed.")
    terminal.expect(r"(?s)Proposed\..*for\s*\d+s")

    project.docket("review", "approve", review)
    assert review[:8] in author.receive()
