"""Fits the vocabularies and the two forests.

Each step learns from what the one before says of sites that it has not seen, as it will be in use.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import lightgbm
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from crawltune.parse.extract.main.features import Hints
from crawltune.parse.extract.main.model import UNIT, Forest, Model, hint
from dev.extraction.examples import Example

T = TypeVar("T")
SEED = 1
FOLDS = 5
DEPTH = 6
TREES = (50, 100)
NEWS_WEIGHT = 10  # they are few, and labelled more strictly
LEAST_SITES = 6  # that use a term
DAMPING = 0.6
ROWS = 70_000  # about so many lines are drawn, by weight
BOOSTING = {
    "objective": "cross_entropy",
    "max_depth": DEPTH,
    "num_leaves": 32,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.15,
    "min_sum_hessian_in_leaf": 40,
    "lambda_l2": 100,
    "max_bin": 63,
    "boost_from_average": False,
    "seed": SEED,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def fold_of(example: Example) -> int:
    return zlib.crc32(example.site.encode()) // 5 % FOLDS


def _crossed(examples: Sequence[Example], fit: Callable[[np.ndarray], T], apply: Callable[[T, int], np.ndarray]):
    """What is fitted on all pages, and for each page the result of a fit without its site."""
    folds = np.array([fold_of(example) for example in examples])
    fits = [fit(folds != fold) for fold in range(FOLDS)]
    return fit(folds >= 0), [apply(fits[fold], number) for number, fold in enumerate(folds)]


def _page_weights(examples: Sequence[Example]) -> list[float]:
    """No site and no page full of clutter may count for much more than the others."""
    pages = Counter(example.site for example in examples)
    return [
        (NEWS_WEIGHT if each.kind == "news" else 1) / pages[each.site] ** 0.5 / max(1, each.weights.sum() / 2)
        for each in examples
    ]


def _vocabulary(examples: Sequence[Example], which: int):
    """A ridge regression from the terms of a box or a line to its share of content."""
    sites, targets, weights = defaultdict(set), [], []
    for each in examples:
        for term in {term for terms in each.terms[which] for term in terms}:
            sites[term].add(each.site)
        weight, share = each.weights, each.shares
        if Hints._fields[which] in ("names", "openings"):
            weight = each.page.sums(each.weights)
            share = each.page.sums(each.weights * each.shares) / (weight + 1e-9)
        targets.append(share - np.average(share, weights=weight**0.5 + 1e-9) / 2 - 0.3)
        weights.append(weight**0.5 / max(1, (weight**0.5).sum() / 20))
    known = {term: n for n, term in enumerate(sorted(term for term in sites if len(sites[term]) >= LEAST_SITES))}
    items = [terms for each in examples for terms in each.terms[which]]
    columns = [[known[term] for term in terms if term in known] for terms in items]
    counts, root = [len(each) for each in columns], np.concatenate(weights) ** 0.5
    values = np.repeat(root / np.sqrt([len(terms) + 1 for terms in items]), counts)
    matrix = sparse.csr_array((values, [n for each in columns for n in each], np.cumsum([0, *counts])))
    target, pages = np.concatenate(targets) * root, np.repeat(np.arange(len(examples)), list(map(len, targets)))

    def fit(is_used: np.ndarray) -> dict[str, int]:
        found = lsqr(matrix[is_used[pages]], target[is_used[pages]], damp=DAMPING, iter_lim=40)[0]
        return {term: round(UNIT * value) for term, value in zip(known, found, strict=True) if abs(value) > 0.01}

    return _crossed(examples, fit, lambda vocabulary, n: hint(vocabulary, examples[n].terms[which]))


def as_forest(booster: lightgbm.Booster) -> Forest:
    trees = booster.dump_model()["tree_info"]
    shape = (len(trees), 2**DEPTH)
    forest = Forest(np.zeros(shape, np.int16), np.zeros(shape, np.float32), np.zeros(shape, np.int16))

    def fill(tree: int, place: int, node: dict) -> None:
        if place >= 2**DEPTH:
            forest.leaves[tree, place - 2**DEPTH] = round(node["leaf_value"] * UNIT)
            return
        if "split_feature" in node:
            forest.features[tree, place], forest.limits[tree, place] = node["split_feature"], node["threshold"]
        fill(tree, 2 * place, node.get("left_child", node))  # an early leaf fills all places below it
        fill(tree, 2 * place + 1, node.get("right_child", node))

    for number, tree in enumerate(trees):
        fill(number, 1, tree["tree_structure"])
    return forest


def _forest(examples: Sequence[Example], rows: list[np.ndarray], trees: int):
    weights = np.concatenate([e.weights * w for e, w in zip(examples, _page_weights(examples), strict=True)])
    odds = np.minimum(1, weights**0.5 * ROWS / (weights**0.5).sum())
    drawn = np.random.default_rng(SEED).random(len(odds)) < odds
    weights = weights[drawn] / odds[drawn]
    pages = np.repeat(np.arange(len(examples)), [each.shape[1] for each in rows])[drawn]
    shares = np.concatenate([each.shares for each in examples])[drawn]
    settings = BOOSTING | {"learning_rate": 10 / trees}
    table = lightgbm.Dataset(np.hstack(rows).T[drawn], shares, weight=weights / weights.mean(), params=settings)

    def fit(is_used: np.ndarray) -> Forest:
        return as_forest(lightgbm.train(settings, table.subset(np.flatnonzero(is_used[pages]).tolist()), trees))

    return _crossed(examples, fit, lambda forest, n: forest.chances(rows[n]))


def fit_model(examples: Sequence[Example]) -> tuple[Model, list[np.ndarray]]:
    """Also returns each page's chances by cross-validation."""
    vocabularies, hints = zip(*(_vocabulary(examples, which) for which in range(len(Hints._fields))), strict=True)
    rows = [each.features.of_lines(Hints(*own)) for each, *own in zip(examples, *hints, strict=True)]
    first, chances = _forest(examples, rows, TREES[0])
    rows = [np.vstack((own, e.features.of_chances(c))) for e, own, c in zip(examples, rows, chances, strict=True)]
    second, chances = _forest(examples, rows, TREES[1])
    return Model(list(vocabularies), first, second), chances
