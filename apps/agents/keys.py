"""Provider keys at rest, encrypted with a key that is derived from SECRET_KEY."""

import base64
from typing import Any

from django.utils.crypto import salted_hmac


def _cipher() -> Any:
    from cryptography.fernet import Fernet

    secret = salted_hmac("provider keys", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(secret))


def seal(key: str) -> str:
    return str(_cipher().encrypt(key.encode()).decode())


def unseal(sealed: str) -> str | None:
    """None if SECRET_KEY has changed since."""
    from cryptography.fernet import InvalidToken

    try:
        return str(_cipher().decrypt(sealed).decode())
    except InvalidToken:
        return None
