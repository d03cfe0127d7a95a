"""Webhook endpoints, as rows."""

import attrs
import msgspec

from trilogue.domain.endpoints import EndpointRecord

from .transaction import Reader, Tx, to_json

_decode = msgspec.json.Decoder(EndpointRecord).decode


def get(db: Reader, slug: str) -> EndpointRecord | None:
    record = db.value("SELECT record FROM endpoints WHERE slug = ?", slug)
    return _decode(record) if record else None


def listed(db: Reader, account: str | None = None) -> list[EndpointRecord]:
    sql = "SELECT record FROM endpoints WHERE ?1 IS NULL OR account = ?1 ORDER BY slug"
    return [_decode(record) for (record,) in db.rows(sql, account)]


def save(tx: Tx, record: EndpointRecord) -> None:
    tx.run("REPLACE INTO endpoints VALUES (?, ?, ?)", record.slug, record.alias, to_json(record))


def delete(tx: Tx, slug: str) -> None:
    tx.run("DELETE FROM endpoints WHERE slug = ?", slug)


def note_seen(tx: Tx, slug: str) -> None:
    if record := get(tx, slug):
        save(tx, attrs.evolve(record, lastSeenTs=int(tx.now * 1000)))
