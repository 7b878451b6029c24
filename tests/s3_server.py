"""Fixtures for the tests that need S3."""

import uuid

import pytest

from dev.minio import BUCKET, minio


@pytest.fixture(scope="session")
def minio_variables():
    with minio() as variables:
        yield variables


@pytest.fixture
def s3_folder(minio_variables, monkeypatch):
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    for name, value in minio_variables.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"
