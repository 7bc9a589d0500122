from typing import Any

from django.db import connection
from django.db.models import QuerySet


class RepeatedQuery:
    """A query that runs every second: compiling it costs many times more than running it.

    Rows come as the driver gives them, without the ORM's conversions.
    """

    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        self._sql, self._parameters = queryset.query.sql_with_params()

    def rows(self) -> list[tuple[Any, ...]]:
        with connection.cursor() as cursor:
            cursor.execute(self._sql, self._parameters)
            return list(cursor.fetchall())
