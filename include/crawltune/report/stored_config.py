"""A crawl's stored seeds and settings, as a settings file."""

from __future__ import annotations

import json
import re
from itertools import islice

from crawltune.config.stored import StoredConfig
from crawltune.config.table import RULE_FILES
from crawltune.seeds.stored import StoredSeeds
from crawltune.storage.fs import Files
from crawltune.support.words import counted, printable

LISTED_SEEDS = 100


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+(\.[\w-]+)*", name, re.ASCII) else json.dumps(name)


def stored_config_text(files: Files, stored: StoredConfig) -> str:
    """What is no setting stands in comments."""
    count = stored.seed_count
    lines = [f"# {counted(count, 'seed')}{f', of which the first {LISTED_SEEDS}' if count > LISTED_SEEDS else ''}:"]
    lines += [f"#   {line.text}" for _, line in islice(StoredSeeds(files, stored) if count else (), LISTED_SEEDS)]
    lines.append(f"# Options: {stored.options.words}")
    lines += [f"# {name} was given, but secrets are not stored." for name in stored.secrets]
    for name in stored.names:
        lines.append(f"{_key(name)} = {json.dumps(stored.settings[name], ensure_ascii=False)}")
        if name in RULE_FILES:
            lines += [f"#   {line}" for line in str(stored.settings.get(f"{name}.source", "")).splitlines()]
    return "\n".join(map(printable, lines))
