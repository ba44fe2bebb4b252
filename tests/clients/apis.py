"""The three model APIs that the clients speak: reading a request, and streaming one step as its answer."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

Json = dict[str, Any]


@dataclass
class Call:
    name: str
    # A string is the input of a free-form tool.
    arguments: Json | str
    namespace: str | None = None


Step = Call | str


class Api(Protocol):
    def history(self, request: Json) -> list[Json]: ...

    def is_from_model(self, entry: Json) -> bool: ...

    def has_tools(self, request: Json) -> bool: ...

    def stream(self, step: Step, tag: str) -> str:
        """The server-sent events for a step. The tag comes back in the history of the conversation's next request."""
        ...


def texts(value: object) -> Iterator[str]:
    """What a person or a tool said in a part of a request, without the API's wrapping."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from texts(item)
    elif isinstance(value, dict):
        for key in ("content", "parts", "functionResponse", "response", "output", "error", "text"):
            yield from texts(value.get(key))


def named_events(*events: Json) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class Messages:
    """Anthropic's, for Claude Code and Copilot CLI."""

    def history(self, request: Json) -> list[Json]:
        return request["messages"]

    def is_from_model(self, entry: Json) -> bool:
        return entry["role"] == "assistant"

    def has_tools(self, request: Json) -> bool:
        return bool(request.get("tools"))

    def stream(self, step: Step, tag: str) -> str:
        if isinstance(step, str):
            reason, empty = "end_turn", {"type": "text", "text": ""}
            filling = {"type": "text_delta", "text": f"{step} ({tag})"}
        else:
            reason, empty = "tool_use", {"type": "tool_use", "id": tag, "name": step.name, "input": {}}
            filling = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        tokens = {"input_tokens": 1, "output_tokens": 1}
        head = {"type": "message", "id": tag, "role": "assistant", "model": "scripted", "content": [], "usage": tokens}
        return named_events(
            {"type": "message_start", "message": head},
            {"type": "content_block_start", "index": 0, "content_block": empty},
            {"type": "content_block_delta", "index": 0, "delta": filling},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": tokens},
            {"type": "message_stop"},
        )


class Responses:
    """OpenAI's, for Codex."""

    def history(self, request: Json) -> list[Json]:
        return request["input"]

    def is_from_model(self, entry: Json) -> bool:
        return entry.get("role") == "assistant" or entry.get("type") in ("function_call", "custom_tool_call")

    def has_tools(self, request: Json) -> bool:
        return any(part.get("tools") for part in [request, *request["input"]])

    def stream(self, step: Step, tag: str) -> str:
        item: Json
        if isinstance(step, str):
            words = {"type": "output_text", "text": f"{step} ({tag})"}
            item = {"type": "message", "role": "assistant", "content": [words]}
        else:
            item = {"call_id": tag, "name": step.name, "namespace": step.namespace}
            if isinstance(step.arguments, str):
                item |= {"type": "custom_tool_call", "input": step.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
        return named_events(
            {"type": "response.created", "response": {"id": tag}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": tag}},
        )


class GenerateContent:
    """Google's, for Gemini CLI."""

    def history(self, request: Json) -> list[Json]:
        return request["contents"]

    def is_from_model(self, entry: Json) -> bool:
        return entry["role"] == "model"

    def has_tools(self, request: Json) -> bool:
        return any(group.get("functionDeclarations") for group in request.get("tools", []))

    def stream(self, step: Step, tag: str) -> str:
        parts: list[Json] = [{"text": f"{step if isinstance(step, str) else 'Next'} ({tag})"}]
        if isinstance(step, Call):
            parts.append({"functionCall": {"name": step.name, "args": step.arguments}})
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return f"data: {json.dumps({'candidates': [candidate]})}\n\n"


def api_at(path: str) -> Api | None:
    endings: dict[str, Api] = {
        "/messages": Messages(),
        "/responses": Responses(),
        ":streamGenerateContent": GenerateContent(),
    }
    return next((api for ending, api in endings.items() if path.partition("?")[0].endswith(ending)), None)
