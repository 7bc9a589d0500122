"""Reads and checks the environment variables that configure an install."""

import secrets
import tempfile
from contextlib import suppress
from email.utils import parseaddr
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

from apps.core.variables import variable


def number(name: str, default: int, minimum: int = 1) -> int:
    text = variable(name) or str(default)
    if not text.isdecimal() or int(text) < minimum:
        raise ImproperlyConfigured(f"{name} must be a whole number from {minimum}, not {text!r}.")
    return int(text)


def address(name: str, *schemes: str) -> SplitResult | None:
    if not (text := variable(name)):
        return None
    with suppress(ValueError):
        url = urlsplit(text)
        if url.scheme in schemes and url.hostname and url.port != 0:
            return url
    # The value is not repeated: it may hold a password.
    raise ImproperlyConfigured(f"{name} must be an address that starts with {schemes[0]}://.")


def mailbox(name: str, default: str) -> str:
    if "@" not in parseaddr(text := variable(name) or default)[1] or "\n" in text:
        raise ImproperlyConfigured(f"{name} must be a mail address, not {text!r}.")
    return text


def identity_providers() -> dict[str, Any]:
    if not (issuer := address("OIDC_ISSUER", "https", "http")):
        return {}
    if not variable("OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("OIDC_ISSUER needs OIDC_CLIENT_ID.")
    options = {
        "server_url": issuer.geturl().rstrip("/"),
        "oauth_pkce_enabled": True,
        "scope": (variable("OIDC_SCOPES") or "openid profile email").split(),
    }
    client = {"client_id": variable("OIDC_CLIENT_ID"), "secret": variable("OIDC_CLIENT_SECRET")}
    return {"openid_connect": {"APPS": [{"provider_id": "company", "settings": options, **client}]}}


def data_directory() -> Path:
    path = Path(variable("WORKPLACE_DATA_DIR") or user_data_path("agent-workplace"))
    path = path.expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot keep data in {path}: {error.strerror}. Set WORKPLACE_DATA_DIR."
        ) from error
    return path


def stored_secret_key(directory: Path) -> str:
    path = directory / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=directory) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            # A link appears whole or not at all, so processes that start together agree.
            path.hardlink_to(draft.name)
    return path.read_text().strip()


def database(directory: Path) -> dict[str, Any]:
    url = variable("DATABASE_URL")
    if not url:
        return _sqlite(directory / "workplace.sqlite3")
    if url.startswith("sqlite:"):
        return _sqlite(Path(environ.Env.db_url_config(url)["NAME"]))
    if not url.startswith(("postgres:", "postgresql:")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgres:// or sqlite://.")
    config: dict[str, Any] = environ.Env.db_url_config(url)
    options = config.setdefault("OPTIONS", {})
    options["pool"] = {"min_size": 1, "max_size": 10, "timeout": 10}
    # The default is for spinning disks. With it, a list of one person's Tasks reads everyone's.
    options["options"] = f"-c random_page_cost=1.1 {options.get('options', variable('PGOPTIONS'))}"
    # Makes the pool replace the connections that a restart of PostgreSQL broke.
    config["CONN_HEALTH_CHECKS"] = True
    return config


def _sqlite(path: Path) -> dict[str, Any]:
    return {
        "ENGINE": "apps.server.sqlite",
        "NAME": path,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction fails at once when it has to become a writer.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL;PRAGMA synchronous=NORMAL",
        },
    }
