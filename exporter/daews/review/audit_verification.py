"""Exports the audit log, and verifies its hash chain in the store or in an export."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from daews.errors import InputError
from daews.store import audit
from daews.store.audit import EMPTY, AuditHead
from daews.store.database import Store


class BrokenLogError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the audit log is not whole: {cause}")


def parse_head(text: str) -> AuditHead:
    parts = re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", text.strip())
    if not parts:
        raise InputError("a head is NUMBER:HASH, as in the label of daews_audit_head_info")
    return AuditHead(int(parts[1]), parts[2])


def verify(rows: Iterable[Mapping[str, Any]], known: Iterable[AuditHead] = ()) -> AuditHead:
    """Returns the head, or raises BrokenLogError. Each `known` head from elsewhere must be in the chain."""
    head, unmatched = EMPTY, set(known) - {EMPTY}
    for row in rows:
        if row["number"] != head.number + 1:
            raise BrokenLogError(f"entry {head.number + 1} is missing or out of place")
        if audit.entry_hash(row) != row["hash"]:
            raise BrokenLogError(f"entry {row['number']} was edited or moved")
        if row["previous"] != head.hash:
            raise BrokenLogError(f"entry {row['number']} does not follow from the entry before it")
        head = AuditHead(row["number"], row["hash"])
        unmatched.discard(head)
    if unmatched:
        number = min(unmatched).number
        if number > head.number:
            raise BrokenLogError(f"it ends at entry {head.number}, but once reached {number}")
        raise BrokenLogError(f"entry {number} is not the one that was the head, so the log was rewritten")
    return head


def verify_store(store: Store, known: Iterable[AuditHead] = ()) -> AuditHead:
    """Verifies the store's log, to which entries may be added meanwhile."""
    with store.reading() as connection:
        first = audit.read_head(connection)
    head = verify(audit.stored_rows(store), [first, *known])
    with store.reading() as connection:
        if head.number > audit.read_head(connection).number:
            raise BrokenLogError(f"entry {head.number} lies beyond the store's head")
    return head


def export_lines(store: Store) -> Iterator[str]:
    """Yields the log as JSON Lines in ASCII, which no terminal or spreadsheet takes for a command."""
    return (json.dumps(row) + "\n" for row in audit.stored_rows(store))


def read_export(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    row = json.loads(line)
                except ValueError:
                    row = None
                if not isinstance(row, dict) or row.keys() != {*audit.HASHED, "hash"}:
                    raise BrokenLogError(f"line {number} is not an entry")
                yield row
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
