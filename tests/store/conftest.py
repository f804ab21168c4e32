from contextlib import closing

import pytest

from daews.store.database import Store
from daews.store.status import register
from support.postgres import run_postgres


@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/daews.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(url):
    with closing(Store(url)) as opened:
        register(opened, ["m", "other"])
        yield opened
