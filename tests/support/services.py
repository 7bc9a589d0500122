"""With TEST_DATABASE_URL and TEST_REDIS_URL, each install gets a database of its own on both."""

import itertools
import os
import uuid
from urllib.parse import urlsplit

import psycopg
import redis

DATABASE_SERVER = os.environ.get("TEST_DATABASE_URL")
REDIS_SERVER = os.environ.get("TEST_REDIS_URL")
SCALED = bool(DATABASE_SERVER or REDIS_SERVER)

_created = []
# The shared install keeps number 1; the others are short-lived and take turns.
_redis_numbers = itertools.chain([1], itertools.cycle(range(2, 16)))


def new_services():
    if not SCALED:
        return {}
    assert DATABASE_SERVER and REDIS_SERVER, "Set both TEST_DATABASE_URL and TEST_REDIS_URL."
    _created.append(name := f"workplace_test_{uuid.uuid4().hex}")
    with psycopg.connect(DATABASE_SERVER, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    redis_url = urlsplit(REDIS_SERVER)._replace(path=f"/{next(_redis_numbers)}").geturl()
    with redis.Redis.from_url(redis_url) as client:
        client.flushdb()
    database_url = urlsplit(DATABASE_SERVER)._replace(path=f"/{name}").geturl()
    return {"DATABASE_URL": database_url, "REDIS_URL": redis_url}


def drop_databases():
    while _created:
        with psycopg.connect(DATABASE_SERVER, autocommit=True) as server:
            server.execute(f"DROP DATABASE {_created.pop()} WITH (FORCE)")
