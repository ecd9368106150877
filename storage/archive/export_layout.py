"""The files of an export, as AWS lays them out."""

import base64
import hashlib
import posixpath

import msgspec
from msgspec import Struct

from .objects import Objects

SUMMARY = "manifest-summary.json"
FILE_LIST = "manifest-files.json"
STARTED = "_started"
MAX_FILE_LIST_BYTES = 32 * 1024 * 1024

_CHECKSUMS = (f"manifest-{of}.{end}" for of in ("summary", "files") for end in ("md5", "checksum"))
_NOT_DATA = {SUMMARY, FILE_LIST, STARTED, *_CHECKSUMS}


class DataFile(Struct, frozen=True, rename="camel", kw_only=True):
    item_count: int
    md5_checksum: str
    etag: str = ""
    data_file_s3_key: str

    @classmethod
    def of(cls, key: str, content: bytes, item_count: int) -> "DataFile":
        etag = hashlib.md5(content, usedforsecurity=False).hexdigest()
        checksum = md5_checksum(content)
        return cls(item_count=item_count, md5_checksum=checksum, etag=etag, data_file_s3_key=key)


def md5_checksum(content: bytes) -> str:
    return base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()


def export_folder(prefix: str, export_id: str) -> str:
    return posixpath.join(prefix, "AWSDynamoDB", export_id, "")


def is_data(name: str) -> bool:
    return posixpath.basename(name) not in _NOT_DATA


def listed_files(objects: Objects, file_list: str) -> dict[str, DataFile]:
    """By where each should be now. An export gets copied about, so only its last name counts."""
    text, folder = objects.get(file_list, MAX_FILE_LIST_BYTES), posixpath.dirname(file_list)
    try:
        files = msgspec.json.Decoder(DataFile).decode_lines(text.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise objects.bad(file_list, f"is cut short or altered: {error}") from None
    if not files:
        raise objects.bad(file_list, "lists no files")
    return {
        posixpath.join(folder, "data", posixpath.basename(each.data_file_s3_key)): each
        for each in files
    }
