"""The names of datasets."""

import pytest

from crawltune.airflow import lineage
from crawltune.config import Settings
from crawltune.deliver.sync.target import target_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("location", "dataset"),
    [
        ("/data/crawls/news", ("file", "/data/crawls/news")),
        ("s3://bucket/crawls/news", ("s3://bucket", "crawls/news")),
        ("webhdfs://ann@two:9870,one:9870/crawls/news", ("webhdfs://one:9870", "/crawls/news")),
    ],
)
def test_a_folder(location, dataset):
    assert lineage.folder_dataset(location) == dataset


@pytest.mark.parametrize(
    ("url", "table", "namespace", "name"),
    [
        ("postgresql://ann:sesame@db/rag?sslpassword=sesame", "pages", "postgres://db:5432", "rag.public.pages"),
        ("postgres://ann:sesame@db:6543/rag", "web.pages", "postgres://db:6543", "rag.web.pages"),
        ("mysql://ann:sesame@db/rag", "pages", "mysql://db:3306", "rag.pages"),
        ("mariadb://db/rag", "web.pages", "mysql://db:3306", "web.pages"),
        ("sqlite:////data/pages.db", "pages", "sqlite:///data/pages.db", "pages"),
    ],
)
def test_tables(url, table, namespace, name):
    target = target_of(Settings({}), url, table, chunks=True)
    assert lineage.table_datasets(target) == [(namespace, name), (namespace, f"{name}_chunks")]


def test_without_the_provider_nothing_is_read(monkeypatch):
    monkeypatch.setattr(lineage, "find_spec", lambda name: None)
    (flow := lineage.Flow()).add_crawl(files=None)
    assert flow == lineage.Flow()
