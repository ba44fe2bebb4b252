"""Refuses a change that adds a line with a marker in it."""

import wit_world
from wit_world.imports.diff import added_line
from wit_world.imports.types import Refusal


class WitWorld(wit_world.WitWorld):
    def check(self, change: wit_world.Change) -> Refusal | None:
        # Only these bring a new diff. Refusing others could keep an author from withdrawing it.
        if change.action not in ("propose", "accept-counter-patch"):
            return None
        marker = next((setting.value for setting in change.settings if setting.key == "marker"), "DO NOT COMMIT")
        index = 0
        while line := added_line(index):
            if marker in line.text:
                return Refusal(
                    code="marker_found",
                    message=f"{line.path}:{line.number} says {marker}.",
                    hint="Finish or remove that line, then propose again.",
                )
            index += 1
        return None
