"""Each client: how a person who trusts the project has it set up, and how its model words a step.

A person's own settings allow `git add` and `git commit`, and nothing of Docket's, so that allowance can only be init's.
"""

import json
from abc import ABC, abstractmethod

from apis import Call, Json
from project import Project

KEY = "not-a-key-only-for-tests"
REVIEWER = "docket-reviewer"


class Client(ABC):
    # As `docket init --client` spells it.
    name: str
    # Whom init chooses.
    reviewer = "subagent"
    # The server through which the reviewer subagent calls.
    reviewer_server = REVIEWER
    # Words from the client's own refusals.
    no_such_tool: str
    not_allowed: str
    # The shell commands that the person allows.
    allowed: tuple[str, ...] = ("git add", "git commit")

    @abstractmethod
    def set_up(self, project: Project, url: str) -> None:
        """Points the client at the model, and takes the steps that init leaves to the person."""

    @abstractmethod
    def command(self, prompt: str) -> list[str]:
        """Runs one turn with nobody there, so that a call which needs a prompt is refused."""

    @abstractmethod
    def tool(self, server: str, name: str, arguments: Json) -> Call: ...

    @abstractmethod
    def shell(self, line: str) -> Call: ...

    @abstractmethod
    def delegate(self, prompt: str) -> Call:
        """Starts the reviewer subagent."""

    def join(self) -> Call | None:
        """Waits for the subagent, in a client where starting it does not."""
        return None

    def list_tools(self) -> Call | None:
        """Names every tool, in a client that does not put them in the request."""
        return None


class Claude(Client):
    name = "claude"
    no_such_tool = "No such tool"
    not_allowed = "haven't granted"

    def set_up(self, project: Project, url: str) -> None:
        project.env |= {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        trust = {"hasTrustDialogAccepted": True}
        project.configure(".claude.json", {"projects": {str(project.repo): trust}})
        project.configure(
            ".claude/settings.json", {"permissions": {"allow": [f"Bash({command} *)" for command in self.allowed]}}
        )

    def command(self, prompt: str) -> list[str]:
        return ["claude", "--permission-mode", "default", "--print", prompt]

    def tool(self, server: str, name: str, arguments: Json) -> Call:
        return Call(f"mcp__{server}__{name}", arguments)

    def shell(self, line: str) -> Call:
        return Call("Bash", {"command": line})

    def delegate(self, prompt: str) -> Call:
        task = {"subagent_type": REVIEWER, "description": "Review", "prompt": prompt, "run_in_background": False}
        return Call("Agent", task)


class Codex(Client):
    """With its default model, which calls tools from JavaScript."""

    name = "codex"
    no_such_tool = "is not a function"
    not_allowed = "approval is unavailable"
    reviewer_server = "docket"

    def set_up(self, project: Project, url: str) -> None:
        project.env["SCRIPTED_KEY"] = KEY
        settings = [
            'model_provider = "scripted"',
            f'model_providers.scripted = {{ name = "Scripted", base_url = "{url}/v1", env_key = "SCRIPTED_KEY" }}',
            f'projects."{project.repo}".trust_level = "trusted"',
            "features = { apps = false, plugins = false }",
            "analytics.enabled = false",
            # The test's home is under /tmp, and must be as closed to the sandbox as a real one.
            "sandbox_workspace_write.exclude_slash_tmp = true",
        ]
        project.configure(".codex/config.toml", "\n".join(settings))
        rules = [f'prefix_rule(pattern={command.split()}, decision="allow")' for command in self.allowed]
        project.configure(".codex/rules/default.rules", "\n".join(rules))

    def command(self, prompt: str) -> list[str]:
        # The flag stands for the person's visit to /hooks. It allows no tool.
        return ["codex", "exec", "--dangerously-bypass-hook-trust", prompt]

    def tool(self, server: str, name: str, arguments: Json) -> Call:
        function = f"mcp__{server}__{name}".replace("-", "_")
        return self.evaluate(f"(await tools.{function}({json.dumps(arguments)})).content[0].text")

    def shell(self, line: str) -> Call:
        return self.evaluate(f"(await tools.exec_command({json.dumps({'cmd': line, 'yield_time_ms': 30000})})).output")

    def evaluate(self, expression: str) -> Call:
        return Call("exec", f'// @exec: {{"yield_time_ms": 90000}}\ntext({expression})', "functions")

    def delegate(self, prompt: str) -> Call:
        name = prompt.lower().replace(" ", "_")
        task = {"agent_type": REVIEWER, "task_name": name, "message": prompt, "fork_turns": "none"}
        return Call("spawn_agent", task, "collaboration")

    def join(self) -> Call | None:
        return Call("wait_agent", {"timeout_ms": 60000}, "collaboration")

    def list_tools(self) -> Call | None:
        return self.evaluate("ALL_TOOLS.map((tool) => tool.name).join()")


class Gemini(Client):
    name = "gemini"
    no_such_tool = "not found"
    not_allowed = "not found"
    reviewer = "window"

    def set_up(self, project: Project, url: str) -> None:
        project.env |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
        settings = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "tools": {"useRipgrep": False, "allowed": [f"run_shell_command({command})" for command in self.allowed]},
        }
        project.configure(".gemini/settings.json", settings)
        project.configure(".gemini/trustedFolders.json", {str(project.repo): "TRUST_FOLDER"})

    def command(self, prompt: str) -> list[str]:
        return ["gemini", "--prompt", prompt]

    def tool(self, server: str, name: str, arguments: Json) -> Call:
        return Call(f"mcp_{server}_{name}", arguments)

    def shell(self, line: str) -> Call:
        return Call("run_shell_command", {"command": line})

    def delegate(self, prompt: str) -> Call:
        return Call("invoke_agent", {"agent_name": REVIEWER, "prompt": prompt})


class Copilot(Client):
    name = "copilot"
    no_such_tool = "does not exist"
    not_allowed = "Permission denied"

    def set_up(self, project: Project, url: str) -> None:
        project.env |= {
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
        }
        project.configure(".copilot/config.json", {"trustedFolders": [str(project.repo)]})

    def command(self, prompt: str) -> list[str]:
        return ["copilot", *(f"--allow-tool=shell({command})" for command in self.allowed), "--prompt", prompt]

    def tool(self, server: str, name: str, arguments: Json) -> Call:
        return Call(f"{server}-{name}", arguments)

    def shell(self, line: str) -> Call:
        return Call("bash", {"command": line, "description": "Run"})

    def delegate(self, prompt: str) -> Call:
        task = {"agent_type": REVIEWER, "name": "review", "description": "Review", "prompt": prompt, "mode": "sync"}
        return Call("task", task)
