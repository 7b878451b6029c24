"""How Markdown is cut, and how little an edit moves."""

import json
import random
import re

import pytest

from crawltune.deliver.chunks.cuts import chunks_of, settled_cuts
from dev.web import Response
from tests.crawling import json_lines

URL = "http://a.test/"


def sentence(chance):
    return (
        " ".join("".join(chance.choices("aeioulmnrst", k=chance.randint(2, 9))) for _ in range(chance.randint(4, 18)))
        + "."
    )


def paragraph(chance, most=5):
    return " ".join(sentence(chance) for _ in range(chance.randint(1, most)))


def block(chance):
    lines = [sentence(chance) for _ in range(chance.choice([2, 5, 80]))]
    return chance.choice(
        [
            *[paragraph(chance)] * 4,
            paragraph(chance, 90),
            f"{'#' * chance.randint(1, 4)} {sentence(chance)}",
            "\n".join(f"- {line}" for line in lines),
            "\n".join(["```python", *(f"# {line}\n" for line in lines), "```"]),
            "\n".join(["| KEY | USE |", "| --- | --- |", *(f"| a | {line} |" for line in lines)]),
            "\n".join(["> Quoted", ">", "> ```python", *(f"> {line}" for line in lines), "> ```"]),
        ]
    )


@pytest.mark.parametrize("seed", range(30))
def test_chunks_fit_and_hold_all_of_the_markdown(seed):
    chance = random.Random(seed)
    markdown, size = "\n\n".join(block(chance) for _ in range(25)), chance.choice([300, 2000])
    chunks = chunks_of(URL, markdown, size)

    def words(text):
        return re.findall(r"[a-z]+", text.replace("```python", ""))

    assert words(" ".join(each.text for each in chunks)) == words(markdown)
    assert max(len(each.text) for each in chunks) <= size
    assert [each.position for each in chunks] == list(range(len({each.id for each in chunks})))
    for text in (each.text for each in chunks):
        assert text.count("```") == 2 * text.count("```python")
        assert "| a |" not in text or text.index("| KEY | USE |\n| --- | --- |\n") < text.index("| a |")


def test_a_page_is_cut_at_its_headings():
    markdown = "Before\n\n# A *b*\n\n## C\\_d\n\nOne\n\n```\n# code\n```\n\n### E\n\nTwo\n\n## F\n\nTwo\n\n## F\n\nTwo"
    chunks = chunks_of(URL, markdown, 2000)
    assert [(each.headings, each.text) for each in chunks] == [
        ([], "Before"),
        (["A b", "C_d"], "# A *b*\n\n## C\\_d\n\nOne\n\n```\n# code\n```"),
        (["A b", "C_d", "E"], "### E\n\nTwo"),
        *[(["A b", "F"], "## F\n\nTwo")] * 2,
    ]
    assert len({each.id for each in chunks + chunks_of(f"{URL}b", markdown, 2000)}) == 10


@pytest.mark.parametrize(
    "text", ["x" * 5000, "語" * 5000, "a\rb\r" * 2000, "```\n" + "x" * 5000, "[a]: /b", "> " * 500 + "x" * 3000]
)
def test_odd_text_is_cut_too(text):
    texts = [each.text for each in chunks_of(URL, text, 1000)]
    assert max(map(len, texts)) <= 1000
    assert "".join("".join(texts).replace("```", "").split()) == "".join(text.replace("```", "").split())


def edited(blocks, chance):
    blocks, place = list(blocks), chance.randrange(len(blocks))
    blocks[place : place + 1] = chance.choice(
        [
            [],
            [paragraph(chance)],
            [blocks[place], paragraph(chance)],
            [f"{blocks[place]} {sentence(chance)}"],
            [f"Now {blocks[place]}"],
        ]
    )
    return blocks


@pytest.mark.parametrize("seed", range(6))
def test_an_edit_gives_at_most_two_new_chunks(seed):
    chance = random.Random(seed)
    blocks, cuts = [paragraph(chance) for _ in range(80)], None
    for step in range(41):
        old = "\n\n".join(blocks)
        before = {each.id for each in chunks_of(URL, old, 2000, cuts)}
        blocks = edited(blocks, chance) if step < 40 else ["# New", paragraph(chance), *blocks]
        cuts = settled_cuts(old, cuts, new := "\n\n".join(blocks), 2000)
        chunks = chunks_of(URL, new, 2000, cuts)
        assert len({each.id for each in chunks} - before) <= 2
        assert "\n\n".join(each.text for each in chunks) == new
        assert 700 < len(new) / len(chunks) <= 2000


def test_the_crawl_keeps_the_cuts_that_an_edit_would_move(story):
    chance = random.Random(0)
    blocks = [paragraph(chance) for _ in range(80)]
    edits = (edited(blocks, chance) for _ in range(2000))
    moving = next(each for each in edits if settled_cuts("\n\n".join(blocks), None, "\n\n".join(each), 2000))
    ids = []
    for texts, note in ((blocks, ""), (moving, ""), (moving, ""), (moving, "<!-- other bytes -->")):
        story.pages["/"] = Response(f"<main><p>{'<p>'.join(texts)}</main>{note}")
        story.start("--refetch")
        rows = json_lines("export", "--chunks", "--dir", story.folder)
        ids.append({row["id"] for row in rows})
    assert list(rows[0]) == ["id", "url", "position", "headings", "text"]
    assert 0 < len(ids[1] - ids[0]) <= 2
    assert ids[1] == ids[2] == ids[3]


def test_what_belongs_together_is_cut_last():
    chance = random.Random(0)
    examples = "\n\n".join(f"{sentence(chance)[:-1]}:\n\n```\n{sentence(chance)}\n```" for _ in range(60))
    assert not any(each.text.endswith(":") for each in chunks_of(URL, examples, 600))
    records = json.dumps([{"name": sentence(chance), "note": sentence(chance)} for _ in range(60)], indent=2)
    texts = [each.text for each in chunks_of(URL, f"```json\n{records}\n```", 600)]
    assert all(text.count("{") == text.count("}") for text in texts)
