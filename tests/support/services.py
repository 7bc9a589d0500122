"""With TEST_DATABASE_URL and TEST_REDIS_URL, each install gets a database of its own on both."""

import itertools
import os
import uuid
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

DATABASE_SERVER = os.environ.get("TEST_DATABASE_URL")
REDIS_SERVER = os.environ.get("TEST_REDIS_URL")
SCALED = bool(DATABASE_SERVER or REDIS_SERVER)

needs_services = pytest.mark.skipif(not SCALED, reason="It needs PostgreSQL and Redis.")

_created = []
# Each pytest worker has three: one for its shared install, and two that the others take in turn.
_first = 1 + 3 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_redis_numbers = itertools.chain([_first], itertools.cycle([_first + 1, _first + 2]))


def new_database(copy_of="/template1"):
    assert DATABASE_SERVER and REDIS_SERVER, "Set both TEST_DATABASE_URL and TEST_REDIS_URL."
    _created.append(name := f"workplace_test_{uuid.uuid4().hex}")
    with psycopg.connect(DATABASE_SERVER, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE {urlsplit(copy_of).path[1:]}")
    return urlsplit(DATABASE_SERVER)._replace(path=f"/{name}").geturl()


def new_services(**database):
    if not SCALED:
        return {}
    database_url = new_database(**database)
    redis_url = urlsplit(REDIS_SERVER)._replace(path=f"/{next(_redis_numbers)}").geturl()
    with redis.Redis.from_url(redis_url) as client:
        client.flushdb()
    return {"DATABASE_URL": database_url, "REDIS_URL": redis_url}


def drop_databases():
    while _created:
        with psycopg.connect(DATABASE_SERVER, autocommit=True) as server:
            server.execute(f"DROP DATABASE {_created.pop()} WITH (FORCE)")
