"""A crawl's stored seeds and settings, as a settings file."""

from __future__ import annotations

import json
import re
from itertools import islice

from crawltune.seeds.stored import StoredSeeds
from crawltune.settings.table import RULE_FILES
from crawltune.storage.files import Files
from crawltune.storage.recipe import Recipe
from crawltune.words import counted, printable

LISTED_SEEDS = 100


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+(\.[\w-]+)*", name, re.ASCII) else json.dumps(name)


def recipe_text(files: Files, recipe: Recipe) -> str:
    """What is no setting stands in comments."""
    count = recipe.seed_count
    lines = [f"# {counted(count, 'seed')}{f', of which the first {LISTED_SEEDS}' if count > LISTED_SEEDS else ''}:"]
    lines += [f"#   {line.text}" for _, line in islice(StoredSeeds(files, recipe.seeds), LISTED_SEEDS)]
    lines.append(f"# Options: {recipe.options.words}")
    lines += [f"# {name} was given, but secrets are not stored." for name in recipe.secrets]
    for name in recipe.names:
        lines.append(f"{_key(name)} = {json.dumps(recipe.settings[name], ensure_ascii=False)}")
        if name in RULE_FILES:
            lines += [f"#   {line}" for line in str(recipe.settings.get(f"{name}.source", "")).splitlines()]
    return "\n".join(map(printable, lines))
