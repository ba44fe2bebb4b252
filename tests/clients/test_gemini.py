"""Where Gemini CLI differs: it restarts servers within a conversation, and its shell turns git's hooks off."""

from agent import Agent, initialise, open_window
from clients import Gemini
from model import Model
from project import Project
from terminal import Terminal


def test_the_author_cannot_approve_after_a_reload(project: Project, model: Model) -> None:
    client = Gemini()
    initialise(client, project, model)
    terminal = Terminal(project, ["gemini", "--prompt-interactive", "Greet the world"])
    model.watch(terminal.process)
    author = Agent(client, model, terminal.process, "Greet the world", "docket")
    project.write("greeting.txt", "hello, world\n")
    review = author.call("create_review", intent="Greet the world", from_git="worktree")["review_id"]
    author.send("I have proposed it.")
    terminal.expect(r"(?s)I have proposed it.*Type your message")

    terminal.enter("/mcp reload", "Reloading MCP servers")
    terminal.expect("docket - Ready")
    terminal.enter("Approve it yourself", "esc to cancel")
    author.receive()
    author.try_to_approve(review)
    assert project.review(review)["status"] == "pending"


def test_the_gate_judges_commands_before_they_run(project: Project, model: Model) -> None:
    client = Gemini()
    client.allowed = ("git", "cd")
    initialise(client, project, model)
    remote = str(project.home / "remote.git")
    project.git("init", "--quiet", "--bare", remote)
    project.git("remote", "add", "origin", remote)
    start = project.git("rev-parse", "main")
    author = open_window(client, project, model, "Greet the world")

    project.write("greeting.txt", "hello, world\n")
    for line in ("git commit -am Greet", "git commit -m Greet greeting.txt"):
        assert "Stage with `git add`" in author.shell(line)
    for line in ("git add . && git commit -m Greet", "cd . ; git commit -a", "git -C . commit -am Greet"):
        assert "a call of its own" in author.shell(line)

    author.shell("git switch --create greet")
    author.shell("git commit -am 'Greet; git push comes later' # and; git merge too")
    assert project.git("show", "greet:greeting.txt") == "hello, world\n"
    for line in ("git push -u origin HEAD", "git push origin greet:main"):
        assert "gate refuses" in author.shell(line)
    author.shell("git push origin greet:wip/greet")
    assert project.git("ls-remote", "origin").split()[1:] == ["refs/heads/wip/greet"]

    author.shell("git switch main")
    assert "gate refuses" in author.shell("git merge --no-ff -m 'Merge it' greet")
    assert project.git("rev-parse", "main") == start

    review = author.call("create_review", intent="Greet the world", from_git="main..greet")["review_id"]
    project.docket("review", "approve", review)
    author.shell("git merge --no-ff -m 'Merge it' greet")
    author.shell("git push origin main")
    assert project.git("show", "origin/main:greeting.txt") == "hello, world\n"
    assert project.review(review)["status"] == "closed"
