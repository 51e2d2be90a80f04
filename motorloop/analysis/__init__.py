"""Analyses of `{condition: [time, channels]}` arrays, from a run, a recording or any network."""

from motorloop.analysis._cca import cca
from motorloop.analysis._jpca import jpca
from motorloop.analysis._procrustes import procrustes
from motorloop.analysis._similarity import cka, similarity
from motorloop.analysis._tangling import tangling
from motorloop.analysis.components import pca
from motorloop.analysis.events import align
from motorloop.analysis.geometry import common_share, participation_ratio, preparatory_overlap
from motorloop.analysis.nested import tuned_ridge
from motorloop.analysis.nulls import clock_null, noise_ceiling
from motorloop.analysis.regression import decode, ridge
from motorloop.analysis.stability import fixed_points
from motorloop.analysis.tracking import tracking_error

__all__ = [
    "align",
    "cca",
    "cka",
    "clock_null",
    "common_share",
    "decode",
    "fixed_points",
    "jpca",
    "noise_ceiling",
    "participation_ratio",
    "pca",
    "preparatory_overlap",
    "procrustes",
    "ridge",
    "similarity",
    "tangling",
    "tracking_error",
    "tuned_ridge",
]
