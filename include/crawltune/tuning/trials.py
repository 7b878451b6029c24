"""Keeps the tuner's choices and their measured times in Optuna's storage, a study for each crawl, engine and job."""

from __future__ import annotations

from pathlib import Path

import optuna
import sqlalchemy as sa
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from crawltune.model.profile import Decision, Profile
from crawltune.tuning.store import database_url

# Optuna and Airflow both name a table alembic_version, so Optuna gets a schema, or a file, of its own.
SCHEMA = "crawltune_optuna"


def open_storage(where: str | Path) -> optuna.storages.RDBStorage:
    url = database_url(where)
    if url.get_backend_name() == "sqlite":
        return optuna.storages.RDBStorage(f"sqlite:///{Path(url.database or '').with_suffix('.optuna.db')}")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.execute(sa.schema.CreateSchema(SCHEMA, if_not_exists=True))
    options = {"connect_args": {"options": f"-csearch_path={SCHEMA}"}}
    return optuna.storages.RDBStorage(url.render_as_string(hide_password=False), engine_kwargs=options)


def _distribution(value: object) -> BaseDistribution:
    """Wide enough for any round's search space, which a stored study must not see change."""
    if isinstance(value, bool):
        return CategoricalDistribution((False, True))
    return IntDistribution(0, 2**31) if isinstance(value, int) else FloatDistribution(0, 2**31)


def keep_trials(where: str | Path, crawl: str, tried: list[tuple[Decision, Profile]], most: int = 0) -> None:
    """A study that has `most` trials loses its older half."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = open_storage(where)
    try:
        for change, profile in tried:
            name = f"{crawl}/{profile['engine']}/{profile['job']}"
            study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
            if most and len(earlier := study.get_trials(deepcopy=False)) >= most:
                optuna.delete_study(storage=storage, study_name=name)  # Optuna cannot delete single trials
                study = optuna.create_study(storage=storage, study_name=name)
                study.add_trials(earlier[len(earlier) - most // 2 :])
            values = change["details"]["after"]
            trial = optuna.trial.create_trial(
                params=values,
                distributions={setting: _distribution(value) for setting, value in values.items()},
                value=profile["seconds"],
                user_attrs={"round": profile["round"], "predicted_seconds": profile["predicted_seconds"]},
            )
            study.add_trial(trial)
    finally:
        storage.remove_session()
        storage.engine.dispose()
