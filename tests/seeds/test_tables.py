import pytest

from crawltune.seeds.lines import parse_seed
from crawltune.seeds.tables import seed_lines
from crawltune.urls.normalize import RejectedError
from crawltune.urls.rules import UrlRules

EXPECTED = [("http://a.test/x,y", 0.5, {"team": "Café, bar", "size": "1.25"}), ("http://b.test/", None, {})]


def seeds(text, name="seeds.csv"):
    found = (
        parse_seed(line.text, UrlRules(), line.cells, line.fault) for _, line in seed_lines(text.split("\n"), name)
    )
    return [(seed.url, seed.score, seed.metadata) for seed in found]


@pytest.mark.parametrize(
    "text",
    [
        'url,nutch.score,team,size\n"http://a.test/x,y",0.5,"Café, bar",1.25\nb.test,,,',
        "sep=;\nOur seeds;;;\n;;;\nteam; URL ;Nutch.Score;size\nCafé, bar;http://a.test/x,y;0,5;1,25\n;;;\n;b.test",
        "Seeds\n\nteam\tsize\tLink\tnutch.score\nCafé, bar\t1,25\thttp://a.test/x,y\t0,5\n# note\n\t\thttp://b.test/",
        "|page|nutch.score|team|size|\n|http://a.test/x,y|0.5|Café, bar|1.25|\n|http://b.test/||||",
    ],
)
def test_tables_as_people_save_them(text):
    assert seeds(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("URL\nhttp://a.test/x,y", "seeds.txt"),
        ("http://a.test/x,y", "seeds.txt"),
        ('"http://a.test/x,y"', "seeds.txt"),
        ("http://a.test/x,y;;", "seeds.csv"),
    ],
)
def test_one_column(text, name):
    assert seeds(text, name) == [("http://a.test/x,y", None, {})]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("http://a.test/,news", "no column name"),
        ("url,team\nhttp://a.test/x,y,news", "no column name"),
        ('url,nutch.score\nhttp://a.test/,"1,000"', "decimal or a thousand"),
        ('url,team\nhttp://a.test/,"open\nhttp://b.test/,x', "not valid CSV up to line 3"),
        ("url,team\n,news", "URL cell is empty"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(text, reason):
    with pytest.raises(RejectedError, match=reason):
        seeds(text)
