"""Analyses of `{condition: [time, channels]}` arrays, from a run, a recording or any network."""

from motorloop.analysis.canonical import cca
from motorloop.analysis.components import pca
from motorloop.analysis.disparity import procrustes
from motorloop.analysis.events import align
from motorloop.analysis.nulls import clock_null, noise_ceiling
from motorloop.analysis.regression import decode, ridge
from motorloop.analysis.rotation import jpca
from motorloop.analysis.stability import fixed_points
from motorloop.analysis.tangle import tangling
from motorloop.analysis.tracking import tracking_error

__all__ = [
    "align",
    "cca",
    "clock_null",
    "decode",
    "fixed_points",
    "jpca",
    "noise_ceiling",
    "pca",
    "procrustes",
    "ridge",
    "tangling",
    "tracking_error",
]
