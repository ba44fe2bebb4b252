"""The runner's presets, as worker and as reviewer, in a repository that init has set up."""

import pytest

from agent import Agent, initialise
from clients import Claude, Client, Codex
from model import Model
from project import Project


@pytest.mark.parametrize(
    ("client", "server"), [(Claude(), "docket"), (Codex(), "docket_runner")], ids=["claude", "codex"]
)
def test_a_preset_finishes_a_task(client: Client, server: str, project: Project, model: Model) -> None:
    initialise(client, project, model, "--reviewer", "runner")
    project.docket("runner", "set", "worker", "--preset", client.name, "--max", "1")
    task = project.docket("task", "add", "Greet the world")["task_id"]
    serving = project.start(["docket", "serve", "--listen", "127.0.0.1:0"])
    model.watch(serving)

    worker = Agent(client, model, serving, "You are a worker", server)
    assert worker.call("claim_task")["task_id"] == task
    assert "M greeting.txt" in worker.shell("echo 'hello, world' > greeting.txt && git status --short")
    worker.begin("create_review", intent="Greet the world", from_git="worktree", wait=True, timeout_s=300)

    reviewer = Agent(client, model, serving, "You are a reviewer", server)
    claim = reviewer.call("claim_review")
    assert "hello, world" in reviewer.shell(f"cat {claim['tree']}/greeting.txt")
    reviewer.call("submit_verdict", review_id=claim["review_id"], verdict="approved")

    assert worker.reply()["status"] == "approved"
    if listing := client.list_tools():
        assert worker.do(listing).count("__claim_task") == 1
    assert worker.call("update_task", task_id=task, action="complete", note="Greeted")["status"] == "complete"
    serving.terminate()
    serving.wait()

    project.docket("task", "land")
    assert project.git("show", "main:greeting.txt") == "hello, world\n"
