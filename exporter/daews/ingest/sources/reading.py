"""Reads any source: files, folders, globs, S3, a SQL query or a frame."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from daews.config.local_files import data_files, no_data_files
from daews.config.sources import InMemory, PathList, Query, S3Path, Source, local_paths
from daews.errors import InputError
from daews.ingest.formats.chunks import file_chunks
from daews.ingest.formats.python_records import concatenate_tables
from daews.ingest.input_table import MAX_EXAMPLES, InputTable
from daews.ingest.sources.chunk import Chunk, numbered, with_partitions
from daews.ingest.sources.frames import frame_chunks
from daews.ingest.sources.s3 import read_objects


def read_chunks(source: Source) -> Iterator[Chunk]:
    """Yields the source's rows in order. Raises InputError if it is unreadable or has no rows."""
    has_rows, example = False, ""
    for chunk in _chunks(source):
        has_rows |= not chunk.parsed.table.is_empty()
        example = example or next(iter(chunk.parsed.examples), "")
        yield chunk
    if not has_rows:
        raise InputError(f"{source} has no rows; {example or 'name a source with data'}")


class OpenSource:
    """A source whose first rows have been read, to show its columns.

    The first pass over it carries on from there, so a query is not run twice. Any later pass starts again.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        rest = read_chunks(source)
        read = [next(rest)]
        while read[-1].parsed.table.is_empty():
            read.append(next(rest))
        self.first = read[-1].parsed
        self._begun: Iterator[Chunk] | None = chain(read, rest)

    def __iter__(self) -> Iterator[Chunk]:
        begun, self._begun = self._begun, None
        return begun or read_chunks(self.source)


def read_whole(source: Source, most_values: int | None = None) -> InputTable:
    """Returns the rows as one table. With `most_values`, it reads no further chunk once it has that many."""
    chunks, values = [], 0
    for chunk in read_chunks(source):
        chunks.append(chunk)
        values += chunk.parsed.table.height * chunk.parsed.table.width
        if most_values and values >= most_values:
            break
    if len(chunks) == 1:
        return chunks[0].parsed
    tables = [chunk.parsed for chunk in chunks if not chunk.parsed.table.is_empty()]
    examples = [chunk.located(example) for chunk in chunks for example in chunk.parsed.examples]
    return InputTable(
        concatenate_tables([parsed.table for parsed in tables]),
        dict(sum((Counter(chunk.parsed.rejected) for chunk in chunks), Counter())),
        tuple(examples[:MAX_EXAMPLES]),
        decimal_mark=tables[0].decimal_mark,
        assumptions=tables[0].assumptions,
    )


def source_digest(source: Source) -> str:
    """Returns a hash of the source's content. Its address and its credentials are no part of that."""
    paths = local_paths(source)
    if not paths or (isinstance(source, PathList) and len(paths) < len(source.paths)):
        return _digest_of_rows(source)
    digests = [_digest_of_file(file) for path in paths for file in _files(path)]
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(digests).encode()).hexdigest()


def _digest_of_file(file: Path) -> str:
    try:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None


def _digest_of_rows(source: Source) -> str:
    """Adds up the hashes of the rows, because a database may return the same rows in another order."""
    total = 0
    for chunk in read_chunks(source):
        lines = chunk.parsed.table.write_ndjson().encode().splitlines()
        total += sum(int.from_bytes(hashlib.sha256(line).digest()) for line in lines)
    return f"{total % 2**256:064x}"


def _files(path: Path) -> list[Path]:
    files = data_files(path)
    if not files:
        raise InputError(no_data_files(path))
    return files


def _chunks(source: Source) -> Iterator[Chunk]:
    match source:
        case InMemory():
            yield from numbered(frame_chunks(source.frame))
        case Query():
            from daews.ingest.sources.sql import read_query  # SQLAlchemy is loaded only if it is needed.

            yield from numbered(read_query(source))
        case _:
            for file, tables in _tables_by_file(source):
                partitioned = (with_partitions(parsed, file) for parsed in tables)
                yield from numbered(partitioned, "" if file == str(source) else file)


def _tables_by_file(source: Path | S3Path | PathList) -> Iterator[tuple[str, Iterator[InputTable]]]:
    paths = source.paths if isinstance(source, PathList) else (source,)
    files = {path: _files(path) for path in local_paths(source)}  # A wrong path fails before any is read.
    read: set[Path] = set()
    for path in paths:
        if isinstance(path, S3Path):
            yield from read_objects(path.url)
            continue
        for file in files[path]:
            if file not in read:  # Two globs may match one file.
                read.add(file)
                yield str(file), file_chunks(file)
