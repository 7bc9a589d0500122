"""What `files` has to ask of the app that owns a catalog."""

from typing import IO

from apps.files.models import File, Scope


class Keeper:
    def may_parse(self, file: File) -> bool:
        return True

    def open_in_place(self, file: File) -> IO[bytes]:
        """For a file of an adopted folder. Raises `OSError`."""
        raise FileNotFoundError

    def changed(self, scope: Scope) -> None:
        pass


_keepers: dict[str, Keeper] = {}


def register_keeper(catalog: str, keeper: Keeper) -> None:
    _keepers[catalog] = keeper


def keeper_of(catalog: str) -> Keeper:
    return _keepers.get(catalog) or Keeper()
