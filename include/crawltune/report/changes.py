"""One page's change, for a terminal."""

from __future__ import annotations

import json

from crawltune.model.values import Json
from crawltune.support.words import printable


def change_text(change: Json) -> str:
    lines = [f"{change['change']:<8}{change['url']}" + (f"  (run {change['run']})" if "run" in change else "")]
    for name, values in change["fields"].items():
        old, new = (json.dumps(values[side], ensure_ascii=False) for side in ("old", "new"))
        shown = {"new": new, "gone": old}.get(change["change"], f"{old} -> {new}")
        lines.append(f"    {name}: {shown}")
    lines += [f"    {line}" for line in change["diff"].split("\n") if line]
    return "\n".join(map(printable, lines))
