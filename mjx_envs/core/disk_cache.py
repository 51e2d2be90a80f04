"""Bytes that were slow to make, each kept in a file of a folder that cannot grow without end."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """Inside the folder that the user chose for JAX's cache, if that is on this machine."""
    chosen = os.environ.get("JAX_COMPILATION_CACHE_DIR", "")
    is_local = chosen and "://" not in chosen
    return (Path(chosen) if is_local else user_cache_path("motorloop")) / name


def stored(path: Path) -> bytes | None:
    # zlib's checksum refuses a file that is damaged, or that another process is still writing.
    with suppress(OSError, zlib.error):
        content = zlib.decompress(path.read_bytes())
        with suppress(OSError):
            path.touch()
        return content
    return None


def store(path: Path, content: bytes, most_bytes: int) -> None:
    """Past `most_bytes`, the files longest unused go, of those named alike up to an underscore."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.compress(content, level=1))
        total, alike = 0, path.parent.glob(f"{path.name.partition('_')[0]}_*")
        for file in sorted(alike, key=os.path.getmtime, reverse=True):
            total += file.stat().st_size
            if total > most_bytes:
                file.unlink()
