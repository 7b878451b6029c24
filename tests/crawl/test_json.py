"""JSON bodies, further links, and the types of fields."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune import api
from crawltune.model.document import Wanted
from crawltune.parse.extract.fields import select
from crawltune.parse.extract.main.extraction import main_content
from dev.web import Response
from tests.parse.reading import parse_document, response


def as_json(data, kind="application/json"):
    return Response(json.dumps(data), headers={"Content-Type": kind})


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        (b'{"a": [1, 2.5, true, null, {"b": "x\\ny"}], "c": {}}', "application/json", "1 2.5 true x y"),
        (b'\xef\xbb\xbf{"a": "\xc3\xa9"}', "application/vnd.api+json", "é"),
        ('{"a": "é"}'.encode("utf-16"), "application/json", "é"),
        ('{"a": "é"}'.encode("latin-1"), "application/json; charset=iso-8859-1", "é"),
        (b'{"a": NaN, "b": 1e999, "c": "\\ud800"}', "application/json", "?"),
        (b'[{"a": "<p>b"}]', "text/html", "<p>b"),
        (b'{"a": 1} and so on', "text/plain", '{"a": 1} and so on'),
        (b'{"a": ', "application/json", None),
        (b"[" * 100_000, "application/json", None),
    ],
    ids=range(9),
)
def test_its_text_is_its_values(body, kind, text):
    document = parse_document(body, kind)
    assert (document.text, bool(document.error)) == (text, text is None)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.recursive(
        st.integers() | st.text() | st.none(),
        lambda each: st.lists(each) | st.dictionaries(st.text(), each),
        max_leaves=8,
    )
)
def test_its_markdown_and_a_field_give_the_data_back(data):
    body = response(json.dumps(data).encode(), "application/json")
    markdown = main_content(body, Wanted(markdown=True)).markdown
    assert json.loads(markdown.removeprefix("```json").removesuffix("```")) == data
    assert select(body, {"all": "$", "css": "h1"}, "") == ({"all": data}, [])


PAGE = b'<button class=m data-url="/a"></button><select><option value="/b">B</select><i data-next="/c"> /d </i>'


@pytest.mark.parametrize(
    ("body", "selector", "links"),
    [
        (PAGE, "button.m, option, i", ["/a", "/b", "/d"]),
        (PAGE, "i::attr(data-next)", ["/c"]),
        (PAGE, "$.next", []),
        (b'{"next": "/a", "items": [{"href": ["/b", 2]}, {"href": null}]}', "$..['next','href']", ["/a", "/b"]),
        (b'{"next": "/a"}', "a", []),
    ],
)
def test_further_links(body, selector, links):
    assert select(response(body, "text/html"), {}, selector)[1] == links


@pytest.mark.slow
def test_an_api_whose_pages_differ_only_in_numbers_is_read_whole(story):
    paths = [f"/items?page={n}" for n in range(1, 61)]
    for n, path in enumerate(paths, 1):
        story.pages[path] = as_json({"items": [{"id": n, "kind": "tool"}], "next": paths[n] if n < 60 else None})
    story.start("-D", "parser.links=$.next", "-D", "fields.id=$.items[0].id", seed=paths[0])
    assert sorted(api.read(story.folder).pages(fields=["fields.id"]).read_all()["fields.id"].to_pylist()) == [
        *range(1, 61)
    ]


def test_a_path_without_its_start_is_named(story):
    story.pages["/"] = as_json({"next": "/b"})
    assert "parser.links lacks the $" in story.start("-D", "parser.links=next")


COLUMNS = {
    "whole": ([1, 1 << 60], pa.int64(), None),
    "mixed": ([1, 2.5], pa.float64(), None),
    "missing": ([None, 0.0], pa.float64(), None),
    "flag": ([True, False], pa.bool_(), None),
    "lists": ([[], [1, 2.5]], pa.list_(pa.float64()), None),
    "digits": (["007", "8"], pa.string(), None),
    "sometimes": ([3, "n/a"], pa.string(), ["3", "n/a"]),
    "inexact": ([0.5, (1 << 60) + 1], pa.string(), ["0.5", str((1 << 60) + 1)]),
    "tags": ([["a"], []], pa.string(), ['["a"]', "[]"]),
}


def test_numbers_stay_numbers_in_arrow_and_parquet(story, tmp_path):
    for n, path in enumerate(("/", "/b")):
        story.pages[path] = as_json({name: values[n] for name, (values, *_) in COLUMNS.items()} | {"next": "/b"})
    story.start("-Dparser.links=$.next", *(f"-Dfields.{name}=$.{name}" for name in COLUMNS))
    names = ["url", *(f"fields.{name}" for name in COLUMNS)]
    story.run("export", "--fields", ",".join(names), "-o", tmp_path / "out.parquet")
    results = api.read(story.folder)
    for table in (pq.read_table(tmp_path / "out.parquet"), results.pages(fields=names).read_all()):
        for name, (values, kind, as_text) in COLUMNS.items():
            column = table.sort_by("url")[f"fields.{name}"]
            assert (name, column.type, column.to_pylist()) == (name, kind, as_text or values)
    assert results.pages(fields=names, match="/$").schema == table.schema
