"""Quotas change which URLs a round takes, and never how many."""

from collections import Counter

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.stages.generate.cutoff import shares
from crawltune.stages.generate.selection import CANDIDATE, ORDER, Limits, Selection, Shortlist, keep_best
from crawltune.support import batches
from tests.conftest import examples

COSTS = [0.0, 0.01, 0.1, 0.3, 2.0]  # of host 0 to 4


def candidates(pages):
    rows = [
        {"url": f"u{n}", "url_hash": n % 3, "host": f"h{host}", "rank": -score, "latency": COSTS[host], "delay": 0.0}
        for n, (host, score) in enumerate(pages)
    ]
    return pa.Table.from_pylist(rows, CANDIDATE)


def select(table, limits):
    selection, ordered = Selection(limits, None), batches.sort(table, ORDER)
    chunks = [ordered.slice(start, 7) for start in range(0, len(ordered), 7)]
    return [url for chosen in selection.choose(chunks) for url in chosen["url"].to_pylist()], selection


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(150))
@given(
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0.0, 0.5, 1.0, 3.0])), min_size=1, max_size=50),
    st.builds(Limits, st.integers(1, 30), st.integers(-1, 6), st.sampled_from([0.0, 0.01, 0.35, 100.0])),
    st.integers(0, 50),
)
def test_a_round_is_as_large_as_untuned_starves_no_host_and_ignores_the_combiner(pages, limits, cut):
    table = candidates(pages)
    urls, selection = select(table, limits)
    sizes = Counter(f"h{host}" for host, _ in pages)
    capped = {host: min(size, limits.host_cap) if limits.host_cap > 0 else size for host, size in sizes.items()}
    assert len(set(urls)) == len(urls) == min(limits.top_n, sum(capped.values()))
    assert all(count <= capped[host] for host, count in selection.chosen.urls.items())
    assert selection.by_score.urls.keys() <= selection.chosen.urls.keys()
    assert selection.chosen.score <= selection.by_score.score
    parts = [batches.conform(keep_best(part, limits), CANDIDATE) for part in (table[:cut], table[cut:]) if len(part)]
    combined_urls, combined = select(pa.concat_tables(parts), limits)
    assert (combined_urls, combined.by_score.score) == (urls, selection.by_score.score)


def test_hosts_finish_together():
    table = candidates([(3, 3.0)] * 20 + [(2, 1.0)] * 20)
    assert select(table, Limits(12, -1, 0.0))[1].chosen.urls == {"h3": 12}
    assert select(table, Limits(12, -1, 0.01))[1].chosen.urls == {"h3": 3, "h2": 9}


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(300))
@given(
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0.0, 0.5, 1.0, 3.0])), min_size=2, max_size=50),
    st.builds(Limits, st.integers(1, 12), st.integers(-1, 6), st.sampled_from([0.0, 0.01, 0.35, 100.0])),
    st.integers(1, 30),
)
def test_what_does_not_pass_the_threshold_would_not_have_been_chosen(pages, limits, cut):
    table = candidates(pages)
    seen, unseen = table[: min(cut, len(table) - 1)], table[min(cut, len(table) - 1) :]
    (shortlist := Shortlist(limits)).add(seen.append_column("row", [list(range(len(seen)))]))
    hosts = unseen["host"].combine_chunks().dictionary_encode()
    passes = shortlist.threshold.passes(hosts, unseen["rank"].to_numpy(), unseen["url_hash"].to_numpy())
    stopped = [shortlist.threshold.stops(key) for key in batches.rows(unseen.select(["rank", "url_hash"]))]
    assert not any(passes & stopped)
    (urls, whole), (sifted_urls, sifted) = (
        select(each, limits) for each in (table, pa.concat_tables([seen, unseen.filter(passes)]))
    )
    assert (sifted_urls, sifted.by_score) == (urls, whole.by_score)


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(150))
@given(st.lists(st.integers(0, 3), max_size=80), st.integers(1, 90))
def test_the_cut_takes_the_least_of_all_lists(owners, total):
    lists = [[(n,) for n, owner in enumerate(owners) if owner == own] for own in range(4)]
    counts = shares([each.__getitem__ for each in lists], list(map(len, lists)), total)
    assert counts == [owners[:total].count(own) for own in range(4)]


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(150))
@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.sampled_from([0.0, 0.5, 1.0, 3.0]), st.booleans()), min_size=1, max_size=50
    ),
    st.builds(Limits, st.integers(1, 30), st.integers(-1, 6), st.sampled_from([0.0, 0.35]), revisits=st.integers(1, 9)),
    st.integers(0, 50),
)
def test_a_budget_takes_the_best_revisits_whatever_the_combiner_did(pages, limits, cut):
    table = batches.with_columns(candidates([page[:2] for page in pages]), is_revisit=[[page[2] for page in pages]])
    urls, selection = select(table, limits)
    best, _ = select(table.filter(table["is_revisit"]), limits.of_revisits)
    revisits = {url for url in urls if pages[int(url[1:])][2]}
    assert selection.revisits == len(revisits)
    assert revisits <= set(best)
    assert revisits == set(best) or len(urls) == limits.top_n or limits.host_cap > 0
    parts = [batches.conform(keep_best(part, limits), CANDIDATE) for part in (table[:cut], table[cut:]) if len(part)]
    assert select(pa.concat_tables(parts), limits)[0] == urls
