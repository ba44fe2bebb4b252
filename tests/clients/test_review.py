"""What `docket init` writes, in each real client."""

import pytest

from agent import Agent, initialise, open_window
from clients import Claude, Client, Codex, Copilot, Gemini
from model import Model
from project import Project

pytestmark = pytest.mark.parametrize("client", [Claude(), Codex(), Gemini(), Copilot()], ids=lambda client: client.name)


def commit(author: Agent) -> str:
    author.shell("git add greeting.txt")
    return author.shell("git commit --message Greet")


def test_a_change_is_rejected_revised_approved_and_committed(client: Client, project: Project, model: Model) -> None:
    assert initialise(client, project, model)["reviewer"] == client.reviewer
    author = open_window(client, project, model, "Greet the world")
    window = open_window(client, project, model, "Review what comes") if client.reviewer == "window" else None

    def judge(prompt: str, line: str, **verdict: str) -> list[str]:
        """Returns the reviewer's calls."""
        reviewer = window or author.delegate(prompt)
        reviewer.calls.clear()
        claim = reviewer.call("claim_review")
        assert f"\n+{line}\n" in claim["diff"]
        assert "submit_verdict" in claim["next"]
        assert "next" not in reviewer.call("submit_verdict", review_id=claim["review_id"], **verdict)
        if not window:
            author.rejoin(reviewer)
        return reviewer.calls

    project.write("greeting.txt", "hello, wrold\n")
    review = author.call("create_review", intent="Greet the world", from_git="worktree")["review_id"]
    judge("Judge the first", "hello, wrold", verdict="changes_requested", reason="Spell world right")
    assert author.call("get_review_status", review_id=review)["verdict_reason"] == "Spell world right"
    assert "gate refuses" in commit(author)

    project.write("greeting.txt", "hello, world\n")
    author.calls.clear()
    revised = author.call("create_review", review_id=review, from_git="worktree")
    assert revised["revision"] == 2
    assert client.reviewer in revised["next"] and "get_review_status" in revised["next"]
    # The reviewer has run once by now, so its server has been started.
    author.try_to_approve(review)
    assert project.review(review)["status"] == "pending"
    reviewers_calls = judge("Judge the second", "hello, world", verdict="approved")
    approved = author.call("get_review_status", review_id=review)
    assert approved["status"] == "approved" and "commit" in approved["next"].lower()
    commit(author)

    assert project.git("show", "main:greeting.txt") == "hello, world\n"
    assert len(author.calls + reviewers_calls) <= 4
    assert author.stop() is None
    assert project.review(review)["status"] == "closed"


def test_both_hooks_are_obeyed(client: Client, project: Project, model: Model) -> None:
    initialise(client, project, model)
    author = open_window(client, project, model, "Greet the world")
    assert not author.request.mentions("open work in Docket")
    project.write("greeting.txt", "hello, wrold\n")
    review = author.call("create_review", intent="Greet the world", from_git="worktree")["review_id"]
    project.docket("review", "reject", review, "--message", "Spell world right")

    assert review[:8] in (author.stop() or "")
    assert author.stop() is None

    restarted = open_window(client, project, model, "Go on")
    assert restarted.request.mentions("open work in Docket") and restarted.request.mentions(review[:8])
    restarted.call("withdraw_review", review_id=review)
    assert restarted.stop() is None


def test_without_the_allowance_a_call_is_refused(client: Client, project: Project, model: Model) -> None:
    """The control for the other tests: they pass because of what init allows, and not the way the client is run."""
    initialise(client, project, model, "--no-allow-tools")
    author = open_window(client, project, model, "Greet the world")
    # Codex asks only about the tools that are marked as destructive, as this one is.
    assert client.not_allowed in author.attempt("withdraw_review", review_id="12345678")
