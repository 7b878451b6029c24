"""Advice for someone who has a form or a definition, and no command line."""

from __future__ import annotations

import re

from crawltune.config.resolver import OPTIONS
from crawltune.config.table import SCOPE_PARAMS

_NAMES = "|".join(name.replace("_", "-") for name in (*OPTIONS, *SCOPE_PARAMS, "refetch", "add_days", "unset"))
_OPTION = re.compile(rf"(?<![^\s(])`?--({_NAMES})(?![\w-])(?: (auto|hadoop))?`?")
_SETTING = re.compile(r"(?<!\S)-D ([\w.]+)=([\w.:-]*\w)")


def without_flags(advice: str) -> str:
    def option(found: re.Match[str]) -> str:
        return f"`{' = '.join(filter(None, [found[1].replace('-', '_'), found[2]]))}`"

    advice = advice.replace("`check url --dir`", "`crawltune check url`")
    return _SETTING.sub(r"the setting `\1 = \2`", _OPTION.sub(option, advice))
