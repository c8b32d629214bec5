"""A small adapter and classifier for Claude Code's `--output-format json`."""

import json
import re
from itertools import accumulate
from typing import Any

from wit_world import exports
from wit_world.exports import classifier, cli_adapter
from wit_world.imports import types

MAX_OUTPUT_BYTES = 32 << 20
# The parser would exhaust the sandbox's stack before Python's own limit.
MAX_DEPTH = 100
CLASSES = {
    401: classifier.Class.AUTH,
    403: classifier.Class.AUTH,
    404: classifier.Class.MODEL_UNAVAILABLE,
    429: classifier.Class.RATE_LIMIT,
}

# Each call gets a new CliAdapter, so what must last between calls is kept here.
printed = bytearray()


def read_result() -> dict[str, Any]:
    bare = re.sub(rb'"(?:[^"\\]++|\\.)*+"', b"", bytes(printed))
    steps = (1 if mark in b"[{" else -1 for mark in re.sub(rb"[^][{}]+", b"", bare))
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        return {}
    try:
        result = json.loads(printed)
    except ValueError:
        return {}
    return result if isinstance(result, dict) else {}


def conclude(result: dict[str, Any]) -> list[types.Action]:
    text, status = result.get("result"), result.get("api_error_status")
    if not isinstance(text, str):
        return []
    if result.get("is_error"):
        known = status if status in range(100, 600) else None
        return [types.Action_TurnOver(types.VendorError(None, known, text, None, None))]
    return [types.Action_Emit(types.Event_Text(text)), types.Action_TurnOver(None)]


class CliAdapter(exports.CliAdapter):
    def describe(self, settings: str) -> cli_adapter.Description:
        return cli_adapter.Description(
            output=cli_adapter.OutputKind.STRUCTURED,
            abilities=cli_adapter.Abilities.MODEL,
            efforts=[],
            permissions=[],
            variables=[],
            version_arguments=["--version"],
            hooks=None,
        )

    def start(self, request: cli_adapter.Request) -> cli_adapter.Launch:
        printed.clear()
        model = [f"--model={request.model}"] if request.model else []
        return cli_adapter.Launch(
            probe=False,
            arguments=[*request.arguments, "--print", "--output-format=json", *model],
            permission_tokens=[],
            variables=[],
            files=[],
            actions=[
                types.Action_Write(request.prompt.encode()),
                types.Action_CloseStdin(),
            ],
        )

    def step(self, input: cli_adapter.Input) -> list[types.Action]:
        match input:
            case cli_adapter.Input_Stdout(data):
                if len(printed) + len(data) > MAX_OUTPUT_BYTES:
                    too_large = types.Obstacle_EventTooLarge(MAX_OUTPUT_BYTES)
                    return [types.Action_GiveUp(too_large)]
                printed.extend(data)
            case cli_adapter.Input_Exit():
                return conclude(read_result())
        return []


class Classifier(exports.Classifier):
    def classify(self, evidence: classifier.Evidence) -> classifier.Verdict | None:
        if evidence.stage != classifier.Stage.FAILED or not evidence.errors:
            return None
        error = evidence.errors[-1]
        found = CLASSES.get(error.status or 0, classifier.Class.UNKNOWN)
        return classifier.Verdict(found, error.message, None, None, False)
