"""Anipose's triangulated markers. Their unit is the calibration board's, which is not stated."""

from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.table import Table
from motorloop.data.recording import Recording

# The positions already have the transform in M and center applied.
_BOOKKEEPING = r"(?i).*[_ ](error|ncams)|M[_ ]\d\d|center[_ ]\d"


def read(request: Request) -> Recording:
    return Table(request).markers(FORMAT.name, _BOOKKEEPING)


FORMAT = Format("Anipose", TEXT_SUFFIXES, lambda request: request.is_text_with(b"_ncams"), read)
