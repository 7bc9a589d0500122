"""Full-text search on each database's own index: FTS5, or a tsvector.

Beside its terms, a chunk is indexed under a key for its file and one for its scope.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import QuerySet, Sum

from apps.core.terms import FILLER, words_of
from apps.core.text import digest_of
from apps.files.models import Chunk, File, Scope

MAX_QUERY_TERMS = 40
# A term in this many chunks helps to rank them, but rarer ones choose which are looked at.
_COMMON = 1000


def key_of(place: Scope | File) -> str:
    if isinstance(place, File):
        return f"f{place.pk.hex}"
    return f"s{digest_of(f'{place.catalog}/{place.id}')[:32]}"


def index_chunks(file: File, rows: Iterable[tuple[int, str]]) -> None:
    """Each row is a chunk's id and its terms. Deleting a chunk deletes its terms."""
    keys = [key_of(file), key_of(file.scope)]
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            statement = "INSERT INTO files_terms (rowid, terms, keys) VALUES (%s, %s, %s)"
            cursor.executemany(statement, [(pk, terms, " ".join(keys)) for pk, terms in rows])
        else:
            statement = "INSERT INTO files_terms (chunk_id, terms) VALUES (%s, %s::tsvector)"
            cursor.executemany(statement, [(pk, _vector(terms, keys)) for pk, terms in rows])


def copy_index_from(sqlite: BaseDatabaseWrapper) -> None:
    """Into PostgreSQL, once the chunks are there."""
    with sqlite.cursor() as source, connection.cursor() as target:
        source.execute("SELECT rowid, terms, keys FROM files_terms")
        with target.copy("COPY files_terms (chunk_id, terms) FROM STDIN") as copy:
            for pk, terms, keys in source:
                copy.write_row([pk, _vector(terms, keys.split())])


def _vector(terms: str, keys: list[str]) -> str:
    """Written out, since PostgreSQL's own parser depends on the database's locale."""
    positions = defaultdict(list)
    for position, term in enumerate(terms.split(), 1):
        positions[term].append(str(position))
    placed = (f"'{term}':{','.join(at[:20])}" for term, at in positions.items())
    return " ".join([*placed, *(f"'@{key}'" for key in keys)])


def search(
    files: QuerySet[File], places: Sequence[Scope | File], query: str, take: int
) -> list[tuple[Chunk, float]]:
    """The best chunks of `files`, with their scores. `places` must cover them, and only narrow."""
    words = list(dict.fromkeys(words_of(query[:4000])))
    terms = ([word for word in words if word not in FILLER] or words)[:MAX_QUERY_TERMS]
    if not terms or not places:
        return []
    keys = list(map(key_of, places))
    if connection.vendor == "sqlite":
        ranked = _rank_by_fts(terms, keys, take)
    else:
        total = files.aggregate(total=Sum("chunk_count", default=0))["total"]
        ranked = _rank_by_vector(terms, keys, take, total)
    chunks = Chunk.objects.filter(pk__in=ranked).select_related("file")
    found = list(chunks)
    allowed = set(files.filter(pk__in={c.file_id for c in found}).values_list("pk", flat=True))
    scored = [(chunk, ranked[chunk.pk]) for chunk in found if chunk.file_id in allowed]
    return sorted(scored, key=lambda pair: (-pair[1], pair[0].pk))


def _rank_by_fts(terms: list[str], keys: list[str], take: int) -> dict[int, float]:
    def any_of(words: list[str]) -> str:
        return " OR ".join(f'"{word}"' for word in words)

    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT rowid, -bm25(files_terms, 1, 0) AS score FROM files_terms "
            "WHERE files_terms MATCH %s ORDER BY score DESC LIMIT %s",
            [f"keys: ({any_of(keys)}) AND terms: ({any_of(terms)})", take],
        )
        return dict(cursor.fetchall())


def _rank_by_vector(terms: list[str], keys: list[str], take: int, total: int) -> dict[int, float]:
    """`ts_rank` knows nothing of how rare a term is, so each is weighted as BM25 would."""
    within = " | ".join(f"'@{key}'" for key in keys)
    with connection.cursor() as cursor:
        counting = "(SELECT count(*) FROM files_terms WHERE terms @@ %s::tsquery)"
        cursor.execute(
            f"SELECT {', '.join([counting] * len(terms))}",
            [f"({within}) & '{term}'" for term in terms],
        )
        counts = {
            term: count for term, count in zip(terms, cursor.fetchone(), strict=True) if count
        }
        if not counts:
            return {}
        rare = [term for term, count in counts.items() if count < _COMMON]
        wanted = rare if sum(counts[term] for term in rare) >= take else list(counts)
        weighted: list[float | str] = []
        for term, count in counts.items():
            weighted += [
                math.log(1 + (max(total, count) - count + 0.5) / (count + 0.5)),
                f"'{term}'",
            ]
        score = " + ".join(["%s * ts_rank(terms, %s::tsquery, 1)"] * len(counts))
        matching = " | ".join(f"'{term}'" for term in wanted)
        cursor.execute(
            f"SELECT chunk_id, 100 * ({score}) AS score FROM files_terms "
            "WHERE terms @@ %s::tsquery ORDER BY score DESC LIMIT %s",
            [*weighted, f"({within}) & ({matching})", take],
        )
        return dict(cursor.fetchall())
