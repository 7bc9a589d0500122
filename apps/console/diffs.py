from difflib import unified_diff
from typing import Any

from apps.core.yaml import as_yaml

_KINDS = {"+": "added", "-": "removed", "@": "gap"}
Diff = list[tuple[str, list[tuple[str, str]]]]


def differences(before: dict[str, Any], after: dict[str, Any]) -> Diff:
    """For each part that differs, its name and its lines of YAML, each with its kind."""
    found = []
    for name in {**before, **after}:
        old, new = (
            as_yaml(side[name]).splitlines() if name in side else [] for side in (before, after)
        )
        if before.get(name) != after.get(name):
            lines = list(unified_diff(old, new, n=2))[3:]
            found.append((name, [(_KINDS.get(x[0], ""), "…" if x[0] == "@" else x) for x in lines]))
    return found
