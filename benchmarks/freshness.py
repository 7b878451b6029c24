"""How many copies are stale after each weekly run with `--revisit`, over two years of real pages' changes.

HISTORIES has a JSON line for each page: its `site`, a number, and the `days` on which it changed. The pages are served
on five hosts and really crawled. The two rules beside that get as many requests, and are calculated.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from crawltune import api
from crawltune.policy.forecast import fresh_share
from crawltune.storage.fs import open_files
from crawltune.storage.history.forecasts import forecasts
from dev.web import Request, Response, page, serve

HOSTS = [f"127.80.0.{number}" for number in range(1, 6)]
WEEKS, UNSCORED = 103, 25
ORDERS = 20  # in which the calculated rules begin


def stale_share(versions: np.ndarray, visited: np.ndarray, week: int) -> float:
    return float((versions[np.arange(len(versions)), visited] != versions[:, week]).mean())


def by_intervals(versions: np.ndarray, budget: int, seed: int, after_change: float, otherwise: float) -> float:
    """Each run takes the pages that fall due first. An interval starts at 30 days, and stays within 7 to 90."""
    visited, interval = np.zeros(len(versions), int), np.full(len(versions), 30.0)
    lots = np.random.default_rng(seed).random(len(versions))
    shares = []
    for week in range(1, WEEKS + 1):
        chosen = np.lexsort((lots, 7 * visited + interval))[:budget]
        has_changed = versions[chosen, visited[chosen]] != versions[chosen, week]
        interval[chosen] = np.clip(interval[chosen] * np.where(has_changed, after_change, otherwise), 7, 90)
        visited[chosen] = week
        shares.append(stale_share(versions, visited, week))
    return float(np.mean(shares[UNSCORED:]))


def crawled(versions: np.ndarray, homes: list[str], budget: int) -> None:
    week = 0

    def answer(request: Request) -> Response:
        if request.path == "/":
            return page("Terms", *(f"/terms/{n}" for n, home in enumerate(homes) if home == request.host))
        if not request.path.startswith("/terms/"):
            return Response(status=404)
        number = int(request.path.rpartition("/")[2])
        return page(f"Terms {number}", text=f"Clause {versions[number, week]} applies to product {number}.")

    visited, shares, requests = np.zeros(len(versions), int), [], 0
    with serve(dict.fromkeys(HOSTS, answer)) as web, tempfile.TemporaryDirectory() as folder:
        api.crawl([web.url(host=host) for host in HOSTS], folder, tune="off", settings={"fetcher.server.delay": 0})
        for week in range(1, WEEKS + 1):
            web.clear()
            api.crawl(None, folder, add_days=7 * week, revisit=budget)
            paths = [hit.path for hit in web.log if hit.status == 200]
            requests += len(paths)
            visited[[int(path.rpartition("/")[2]) for path in paths if path != "/"]] = week
            shares.append(stale_share(versions, visited, week))
        told = list(forecasts(open_files(folder)))[::-1]
    expected = np.array([1 - fresh_share(each, each.time) for each in told])
    errors = abs(expected - shares)[UNSCORED:]
    print(f"--revisit {budget}: {np.mean(shares[UNSCORED:]):.2%} stale, in {requests / WEEKS:.1f} requests a run")
    print(f"  Forecast: {expected[UNSCORED:].mean():.2%}; off by {errors.mean():.2%}, at most {errors.max():.2%}")
    predicted, found = (sum(getattr(each, name) for each in told[UNSCORED:]) for name in ("predicted", "found"))
    print(f"  Changes: {predicted:.0f} predicted, {found} found")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.freshness", description=__doc__)
    parser.add_argument("histories", type=Path)
    parser.add_argument("--all", action="store_true", help="also the even sites, on which the constants were chosen")
    options = parser.parse_args()
    pages = [json.loads(line) for line in options.histories.read_text().splitlines()]
    pages = [each for each in pages if options.all or each["site"] % 2]
    versions = np.array(
        [[sum(0 < day <= 7 * week for day in each["days"]) for week in range(WEEKS + 1)] for each in pages]
    )
    budget = len(pages) // 4
    print(f"{len(pages)} pages")
    for name, factors in (("In turn", (1.0, 1.0)), ("Nutch's factors", (0.8, 1.4))):
        print(
            f"{name}: {np.mean([by_intervals(versions, budget, seed, *factors) for seed in range(ORDERS)]):.2%} stale"
        )
    crawled(versions, [HOSTS[each["site"] % len(HOSTS)] for each in pages], budget)


if __name__ == "__main__":
    main()
