"""An .osim file as MJCF: from the cache, or else converted by OpenSim in another process."""

import hashlib
import json
import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from mjx_envs.bodies.mjcf import MAX_XML_BYTES
from mjx_envs.core.disk_cache import cache_folder, store, stored
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.isolation import in_another_process

SUFFIX = ".osim"
MOST_SECONDS, CACHE_BYTES = 900, 2**26
# An element may stand for the contents of another file.
_REFERENCE = re.compile(rb"""<\w+\s[^<>]*?\bfile\s*=\s*["']([^"'<>]+)["']""")


def imported(path: Path, degroote: bool = False) -> tuple[ET.Element, list[str]]:
    """The document, and notices of whatever is not as it is in OpenSim."""
    job = "convert_with_degroote" if degroote else "convert"
    made = cached(f"{identity(path)}_{job}", lambda: from_opensim(path, f"conversion:{job}"))
    xml, notices = json.loads(made)
    return ET.fromstring(xml), notices


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    file = cache_folder("opensim") / f"osim_{name}"
    if (made := stored(file)) is None:
        store(file, made := make(), CACHE_BYTES)
    return made


def from_opensim(path: Path, job: str, given: Path | None = None) -> bytes:
    """What a function of this package makes of the model at `path`, or of a file about it."""
    if find_spec("opensim") is None:
        raise MotorloopError(
            f'{path} needs an extra; in the checkout, run: pip install ".[opensim]". OpenSim has '
            "no wheel for Python 3.14, so use 3.11 to 3.13. A run that is made from the model "
            "needs neither."
        )
    try:
        reply = in_another_process(given or path, MOST_SECONDS, f"{__package__}.{job}")
    except MotorloopError as error:
        raise MotorloopError(f"{path} {error}") from error
    return reply["json"].tobytes()


def identity(path: Path) -> str:
    """Of the model's contents, and of the code that converts them."""
    here, digest, room = Path(__file__).parent, hashlib.sha256(), MAX_XML_BYTES
    shared = [here.parent / f"{name}.py" for name in ("anatomy", "curves", "paths")]
    for source in sorted([*here.glob("*.py"), *shared]):
        digest.update(source.read_bytes())
    files = [path.resolve()]
    for file in files:
        if (room := room - file.stat().st_size) < 0:
            raise MotorloopError(f"{path}: a model's XML may total {MAX_XML_BYTES >> 20} MiB.")
        digest.update(content := file.read_bytes())
        named = {(path.parent / os.fsdecode(n)).resolve() for n in _REFERENCE.findall(content)}
        files += sorted(other for other in named - set(files) if other.is_file())
    return digest.hexdigest()[:32]
