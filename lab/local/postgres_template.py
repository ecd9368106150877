"""What `initdb` made last time, kept in the cache, because unpacking it is faster.

It is a zip file for the sake of the checksums, by which a damaged one is told.
"""

import os
import shutil
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from ...regions.config.errors import SetupError
from .cache import cache_folder, cached, is_cached


class Template:
    def __init__(self, programs: Path, initdb_flags: Sequence[str]) -> None:
        self._name = f"initdb-{os.geteuid()}-{zlib.crc32(bytes(programs)):08x}"
        self._file = cache_folder() / self._name / "data.zip"
        server = (programs / "postgres").stat()
        self._made_by = repr((programs, server.st_size, server.st_mtime_ns, initdb_flags)).encode()

    def unpack(self, folder: Path) -> bool:
        """False if there is none to use. One that is stale or damaged is dropped."""
        try:
            if not is_cached(self._name):
                return False
            with self._file.open("rb") as file, ZipFile(file) as archive:
                is_ours = os.fstat(file.fileno()).st_uid == os.geteuid()
                if is_ours and archive.comment == self._made_by:
                    folder.mkdir(mode=0o700)
                    for member in archive.infolist():
                        mode = 0o700 if member.is_dir() else 0o600
                        os.chmod(archive.extract(member, folder), mode)
                    return True
        except Exception:  # zipfile's errors share no base class
            shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(self._file.parent, ignore_errors=True)
        return False

    def keep(self, folder: Path) -> None:
        """Does nothing if the cache cannot be written."""

        def pack(place: Path) -> None:
            place.mkdir(mode=0o700)
            with ZipFile(self._file, "w", strict_timestamps=False) as archive:
                archive.comment = self._made_by
                for path in sorted(folder.rglob("*")):
                    archive.write(path, path.relative_to(folder))

        with suppress(OSError, SetupError):
            cached(self._name, pack)
