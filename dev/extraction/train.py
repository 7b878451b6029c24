"""Trains the model of main content, prints how well it does, and writes its weights.

It first trains without a fifth of WCXB's sites, and scores those. The weights that it writes have learned from all.
"""

import argparse
import gc
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, stdev

import numpy as np

from crawltune.parse.extract.main.choice import choose
from crawltune.parse.extract.main.model import WEIGHTS
from dev.extraction.examples import Example, read_examples
from dev.extraction.fitting import fit_model


def report(name: str, examples: Sequence[Example], chances: Sequence[np.ndarray]) -> None:
    scores = defaultdict(list)
    for each, own in zip(examples, chances, strict=True):
        score = each.f1(choose(each.page, own.copy, is_forum=each.is_forum))
        for group in ["news"] if each.kind == "news" else ["WCXB", f"WCXB {each.kind}", f"WCXB in {each.file}"]:
            scores[group].append(score)
    print(name)
    for group, some in sorted(scores.items()):
        error = stdev(some) / len(some) ** 0.5 if len(some) > 1 else 0
        print(f"  {group:<30}{len(some):>5} pages  F1 {mean(some):.3f} ± {error:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dev.extraction.train", description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder of pages*.jsonl.xz, with source, url, kind, html and main_text"
    )
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    parser.add_argument(
        "--tuning", action="store_true", help="only cross-validate, and leave the held-out sites unseen"
    )
    options = parser.parse_args()
    gc.disable()  # it would search millions of objects that all stay
    if not (examples := read_examples(options.data)):
        parser.error(f"{options.data} holds no pages*.jsonl.xz")
    seen, unseen = ([each for each in examples if each.is_held_out == wanted] for wanted in (False, True))
    model, chances = fit_model(seen)
    report("Cross-validated by site, without the held-out sites", seen, chances)
    if options.tuning:
        return
    report("Held out", unseen, [model.chances_of(each.features, each.terms) for each in unseen])
    model, chances = fit_model(examples)
    report("Cross-validated by site, all pages", examples, chances)
    model.save(options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
