import optuna
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crawltune.config import Settings
from crawltune.tuning import history, store, trials
from crawltune.tuning.profile import make_decision, make_profile
from dev.postgres import free_port
from dev.web import page, serve


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_profiles_are_stored_once_and_by_crawl(database, request, tmp_path):
    where = tmp_path / "store.db" if database == "sqlite" else request.getfixturevalue("postgres")
    ours, theirs = (make_profile(1, "Fetch", "local", {"a": n}, {}) | {"seconds": 2.5} for n in (1, 2))
    decision = make_decision(1, "Fetch", "local", "change", {"after": {"a": 2}})
    for crawl, each in (("ours", ours), ("ours", ours), ("ours", decision), ("theirs", theirs)):
        with store.MetadataStore(where) as opened:
            opened.add(crawl, [each])
    with store.MetadataStore(where) as opened:
        assert opened.records("ours") == [ours, decision]


def test_the_migrations_build_the_tables_that_a_new_store_gets():
    with sa.create_engine("sqlite://").begin() as connection:
        store.migrate(connection)
        context = MigrationContext.configure(connection, opts={"version_table": store.VERSION_TABLE})
        assert context.get_current_revision() == store.HEAD
        assert compare_metadata(context, store.metadata) == []


def test_a_store_that_is_down_costs_a_warning_and_no_profile(folder):
    down = {"metadata.url": f"postgresql://user:secret@127.0.0.1:{free_port()}/db"}
    with serve({"127.0.0.1": {"/": page("Home")}}) as web:
        assert folder.crawl(web.url(), settings=down)["/"]["status"] == "fetched"
    assert any("metadata store" in line for line in folder.said)
    assert not any("secret" in line for line in folder.said)
    history.History(folder.files, folder.manifest.id, Settings(), pytest.fail).store()
    assert folder.files.names("profiles") == ()
    assert "Fetch" in [each["job"] for each in folder.history()[0]]


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_trials_share_a_database_with_another_users_alembic_table(database, request, tmp_path):
    where = tmp_path / "store.db" if database == "sqlite" else request.getfixturevalue("postgres")
    engine = sa.create_engine(store.database_url(where), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE alembic_version AS SELECT 'airflow' AS version_num"))
    profile = make_profile(2, "Parse", "hadoop", {}, {}) | {"seconds": 4.0}
    for after in ({"uber": True, "maps": 3}, {"maps": 900, "start": 0.5}):
        trials.keep_trials(where, "ours", [(make_decision(1, "Parse", "hadoop", "change", {"after": after}), profile)])
    with store.MetadataStore(where) as opened:
        opened.add("other", [profile])
    kept = optuna.load_study(study_name="ours/hadoop/Parse", storage=trials.open_storage(where)).trials
    assert [(each.params["maps"], each.value) for each in kept] == [(3, 4.0), (900, 4.0)]
    with engine.connect() as connection:
        assert connection.scalars(sa.text("SELECT * FROM alembic_version")).all() == ["airflow"]


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_old_records_are_neither_read_nor_kept_but_for_the_decisions_in_force(database, request, tmp_path):
    where = tmp_path / "store.db" if database == "sqlite" else request.getfixturevalue("postgres")
    profiles = [make_profile(n, "Fetch", "local", {}, {}) | {"started": n + 0.5} for n in range(5)]
    jobs = ("Parse", "Parse", "", "", "")
    decisions = [make_decision(n, job, "local", "change", {}) | {"started": n + 0.6} for n, job in enumerate(jobs)]

    def starts(records):
        return sorted(each["started"] for each in records)

    with store.MetadataStore(where) as opened:
        opened.add("another", [make_profile(1, "Fetch", "local", {}, {}) | {"started": 0.0}])
        opened.add("long", profiles + decisions)
        assert starts(opened.records("long", 1)) == [1.6, 4.5, 4.6]
        assert len(opened.records("long")) == 10
        opened.add("long", [], keep=2)
        assert starts(opened.records("long")) == [1.6, 3.5, 3.6, 4.5, 4.6]
        assert len(opened.records("another")) == 1


@pytest.mark.parametrize(
    ("given", "keeps_all", "kept"), [({}, False, 2000), ({}, True, 0), ({"metadata.keep.profiles": 9}, True, 9)]
)
def test_a_folder_of_format_1_keeps_all_profiles_unless_told(given, keeps_all, kept):
    assert history.kept_profiles(Settings(given), keeps_all) == kept


@pytest.mark.slow
def test_a_full_study_loses_its_older_trials(tmp_path):
    change = make_decision(1, "Parse", "local", "change", {"after": {"maps": 1}})
    tried = [(change, make_profile(2, "Parse", "local", {}, {}) | {"seconds": n}) for n in range(1, 6)]
    trials.keep_trials(where := tmp_path / "store.db", "ours", tried, most=4)
    kept = optuna.load_study(study_name="ours/local/Parse", storage=trials.open_storage(where)).trials
    assert [each.value for each in kept] == [3, 4, 5]
