"""Picks the evaluator for a task."""

from collections.abc import Callable

from motorloop.builders.task import BuiltTask
from motorloop.evaluation.episodes import EpisodeEvaluator
from motorloop.evaluation.evaluator import Evaluator
from motorloop.evaluation.tracking import TrackingEvaluator


def make_evaluator(built: BuiltTask, say: Callable[[str], None] = lambda line: None) -> Evaluator:
    return (TrackingEvaluator if built.config.task.is_scored_in_mm else EpisodeEvaluator)(
        built, say
    )
