"""The tutorial's last step. tests/test_manual.py runs the others."""

from crawltune.airflow.definitions import read_definition
from tests.test_manual import TUTORIAL, blocks


def test_its_definition_is_a_nightly_crawl_of_the_shop(tmp_path):
    (file := tmp_path / "shop.toml").write_text(*blocks("toml", TUTORIAL.read_text()))
    definition = read_definition(file)
    assert (definition.params["crawl_id"], definition.settings["fields.price"]) == ("shop", ".price")
    assert definition.settings["db.fetch.interval.default"] == 86_400
