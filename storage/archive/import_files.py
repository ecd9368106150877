"""Reads the files of an import as they stream in: DynamoDB JSON or CSV, gzipped or not."""

import base64
import csv
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import msgspec

from ...dynamodb.shapes import Request
from ...dynamodb.tables import TableDefinition
from ...dynamodb.values import Item
from .objects import Objects

MAX_RECORD_BYTES = 4 * 1024 * 1024
MAX_UNPACKED_FILE_BYTES = 16 * 1024**3

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_GZIP_MARK = b"\x1f\x8b"


class Record(NamedTuple):
    line: int
    size_bytes: int
    item: Item | None  # none for a blank line too
    problem: str | None = None


class _UnreadableError(Exception):
    pass


def records(
    objects: Objects,
    name: str,
    request: Request,
    definition: TableDefinition,
    md5_checksum: str | None = None,
) -> Iterator[Record]:
    """Raises BadFileError where the rest of the file cannot be trusted."""
    with objects.open(name) as stream:
        raw = _Raw(stream)
        lines = _Lines(raw, is_packed=request.get("InputCompressionType") == "GZIP")
        try:
            if request["InputFormat"] == "CSV":
                options = request.get("InputFormatOptions", {}).get("Csv", {})
                yield from _csv_records(lines, options, definition)
            else:
                yield from (_json_record(lines, line) for line in lines)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise objects.bad(name, f"is cut short, altered or not gzip: {error}") from None
        except (_UnreadableError, csv.Error) as error:
            raise objects.bad(name, f"cannot be read from line {lines.number}: {error}") from None
        if md5_checksum not in (None, base64.b64encode(raw.md5.digest()).decode()):
            raise objects.bad(name, "is cut short or altered: its checksum is wrong")


class _Raw(io.RawIOBase):
    """S3's streams cannot be read by the line."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.md5 = hashlib.md5(usedforsecurity=False)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self.md5.update(data)
        buffer[: len(data)] = data
        return len(data)


class _Lines:
    def __init__(self, raw: _Raw, *, is_packed: bool) -> None:
        self._buffered = io.BufferedReader(raw, 256 * 1024)
        self._is_packed = is_packed
        self.number = self._record_bytes = self._file_bytes = 0

    def __iter__(self) -> Iterator[bytes]:
        if self._is_packed and not self._buffered.peek(1):
            raise EOFError("it is empty")
        stream = gzip.GzipFile(fileobj=self._buffered) if self._is_packed else self._buffered
        while line := stream.readline(MAX_RECORD_BYTES + 1):
            self.number += 1
            self._record_bytes += len(line)
            self._file_bytes += len(line)
            if self.number == 1 and line.startswith(_GZIP_MARK):
                raise _UnreadableError("it is gzipped; set InputCompressionType to GZIP")
            if self._record_bytes > MAX_RECORD_BYTES:
                raise _UnreadableError(f"an item takes over {MAX_RECORD_BYTES:,} bytes")
            if self._file_bytes > MAX_UNPACKED_FILE_BYTES:
                raise _UnreadableError(f"it unpacks to over {MAX_UNPACKED_FILE_BYTES:,} bytes")
            yield line.removeprefix(_BYTE_ORDER_MARK) if self.number == 1 else line

    def record(self, item: Item | None, problem: str | None = None) -> Record:
        """Of the lines that were read since the last one."""
        size_bytes, self._record_bytes = self._record_bytes, 0
        return Record(self.number, size_bytes, item, problem)


def _json_record(lines: _Lines, line: bytes) -> Record:
    if not line.strip():
        return lines.record(None)
    try:
        found = msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        return lines.record(None, f"this is not valid JSON: {error}")
    if type(found) is not dict or found.keys() != {"Item"} or type(found["Item"]) is not dict:
        return lines.record(None, 'a line must be {"Item": {...}}')
    return lines.record(found["Item"])


def _csv_records(lines: _Lines, options: Request, definition: TableDefinition) -> Iterator[Record]:
    """As on AWS, keys have their own types, all else is text, and an empty cell is left out."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    types = {each.name: each.type for each in definition.key_attributes}
    header = options.get("HeaderList")
    for cells in csv.reader(_decoded(lines), delimiter=options.get("Delimiter", ","), strict=True):
        if not cells:
            yield lines.record(None)
        elif header is None:
            if len(set(cells)) < len(cells):
                raise _UnreadableError("the header names a column twice")
            header = cells
            yield lines.record(None)
        elif len(cells) != len(header):
            yield lines.record(None, f"this has {len(cells)} values, and the header {len(header)}")
        else:
            filled = ((name, cell) for name, cell in zip(header, cells, strict=True) if cell)
            yield lines.record({name: {types.get(name, "S"): cell} for name, cell in filled})


def _decoded(lines: _Lines) -> Iterator[str]:
    try:
        yield from (line.decode() for line in lines)
    except UnicodeError:
        raise _UnreadableError("it is not UTF-8") from None
