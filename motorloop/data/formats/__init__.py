"""One module for each format. Readers' errors name the place, and the caller adds the file."""

from motorloop.data.formats import (
    anipose,
    c3d,
    deeplabcut,
    mat,
    npz,
    nwb,
    stac,
    storage,
    table,
    trc,
)

# The first that recognises a file's content reads it, and a table is any text.
FORMATS = (
    c3d.FORMAT,
    npz.FORMAT,
    mat.FORMAT,
    nwb.FORMAT,
    stac.FORMAT,
    deeplabcut.HDF5_FORMAT,
    deeplabcut.CSV_FORMAT,
    trc.FORMAT,
    storage.FORMAT,
    anipose.FORMAT,
    table.FORMAT,
)
