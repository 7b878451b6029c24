"""What the provider registers, and that Airflow's section [crawltune] is read."""

import os
import pkgutil
import re
import runpy
import subprocess
import sys
from importlib import import_module

import pytest
from airflow.sdk import BaseOperatorLink
from airflow.sdk.exceptions import AirflowFailException

from crawltune import airflow as ours
from crawltune.airflow.form import Folders
from crawltune.airflow.provider import PLAIN_OPTIONS, SECRET_OPTIONS, provider_info
from crawltune.airflow.section import site_settings
from crawltune.config.table import SETTINGS
from dev.dag_runner import ROOT

MANUAL = (ROOT / "docs/airflow-install.md").read_text()
OPTIONS = PLAIN_OPTIONS | SECRET_OPTIONS
DEFINITION = 'seeds = ["http://a.test/"]\nschedule = "@daily"'


@pytest.fixture(autouse=True)
def section(monkeypatch, tmp_path):
    for name in OPTIONS:
        monkeypatch.setenv(f"CRAWLTUNE_{name.upper()}", "")
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(tmp_path / "dags"))
    return lambda name, value: monkeypatch.setenv(f"AIRFLOW__CRAWLTUNE__{name.upper()}", str(value))


@pytest.fixture
def manuals_dags(tmp_path):
    (file := tmp_path / "crawltune_dags.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    return lambda: {dag.dag_id: dag for dag in runpy.run_path(str(file))["dags"]}


def test_finding_the_provider_imports_nothing_more():
    code = "import sys, crawltune.airflow.provider as p; p.provider_info(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ).split()
    assert {name for name in loaded if name.startswith(("airflow", "crawltune"))} == {
        "crawltune",
        "crawltune.airflow",
        "crawltune.airflow.provider",
    }


def test_each_public_name_loads():
    assert [getattr(ours, name).__name__ for name in ours.__all__] == ours.__all__
    assert not hasattr(ours, "absent")


@pytest.mark.slow
def test_each_link_is_registered():
    for module in pkgutil.iter_modules(ours.__path__, "crawltune.airflow."):
        import_module(module.name)

    def below(kind):
        return {each for sub in kind.__subclasses__() for each in (sub, *below(sub))}

    names = {f"{each.__module__}.{each.__name__}" for each in below(BaseOperatorLink)}
    assert {name for name in names if name.startswith("crawltune.")} == set(provider_info()["extra-links"])


def test_each_variable_has_an_option_and_each_option_is_in_the_manual():
    variables = {setting.variable for setting in SETTINGS.values() if setting.variable}
    assert variables <= {f"CRAWLTUNE_{name.upper()}" for name in OPTIONS}
    assert [name for name in provider_info()["config"]["crawltune"]["options"] if f"`{name}`" not in MANUAL] == []


def test_the_section_is_read_and_a_variable_wins(section, monkeypatch, tmp_path):
    (tmp_path / "site.toml").write_text("http.timeout = 7")
    section("config", tmp_path / "site.toml")
    section("root", "/from/section")
    section("sync_url", "postgresql://me:sesame@db/pages")
    settings = site_settings()
    assert (settings.storage.root, settings.sync.url) == ("/from/section", "postgresql://me:sesame@db/pages")
    assert settings.given == {"http.timeout": 7}  # which a crawl stores
    monkeypatch.setenv("CRAWLTUNE_ROOT", "/from/variable")
    assert site_settings().storage.root == "/from/variable"


@pytest.mark.parametrize(("option", "place"), [("", "include/crawls"), ("../elsewhere", "elsewhere")])
def test_the_manuals_file_schedules_the_definitions(section, manuals_dags, tmp_path, option, place):
    section("definitions_folder", option)
    (tmp_path / place).mkdir(parents=True)
    (file := tmp_path / place / "news.toml").write_text(DEFINITION)
    assert set(manuals_dags()) == {"crawl", "crawl_round", "recrawl_news"}
    folders = Folders.of(site_settings(), None)
    assert folders.definition(str(file)) == (str(file), str(file))
    assert str(tmp_path / "elsewhere") not in folders.inputs


def test_a_broken_definition_fails_a_dag_of_its_own(manuals_dags, tmp_path):
    assert set(manuals_dags()) == {"crawl", "crawl_round"}
    (folder := tmp_path / "include/crawls").mkdir(parents=True)
    (folder / "news.toml").write_text(DEFINITION)
    (folder / "shop.toml").write_text(f"{DEFINITION}\ndepht = 2")
    dags = manuals_dags()
    assert set(dags) == {"crawl", "crawl_round", "recrawl_news", "crawltune_errors"}
    with pytest.raises(AirflowFailException, match=r"shop\.toml: unknown key 'depht'"):
        dags["crawltune_errors"].tasks[0].execute({})


def test_so_does_a_named_folder_that_is_missing(section, manuals_dags):
    section("definitions_folder", "absent")
    assert "dags/absent, does not exist" in manuals_dags()["crawltune_errors"].description
