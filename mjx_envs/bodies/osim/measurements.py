"""Chooses the markers between which each body is measured, where no setup file says."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import opensim

# Of the distance between the two markers that are furthest apart. Over a shorter pair, a slip in
# placing a marker would swamp the body's size.
SHORTEST = 0.05

Pair = tuple[str, str]


def measurements(model: opensim.Model, markers: Sequence[opensim.Marker]) -> dict[str, Pair]:
    """The longest pair among a body's own markers and its neighbours' that are nearest its joints.

    A body with no marker shares the pair of its only child, or else of its parent.
    """
    state, ground = model.initSystem(), model.getGround().getName()
    places = {m.getName(): m.getLocationInGround(state).to_numpy() for m in markers}
    owners = {m.getName(): m.getParentFrame().findBaseFrame().getName() for m in markers}

    def length(pair: Pair) -> float:
        return float(np.linalg.norm(places[pair[0]] - places[pair[1]]))

    ends = {body.getName(): set[str]() for body in model.getBodySet()}
    for marker, body in owners.items():
        ends.get(body, set()).add(marker)
    marked, parents = {body for body, own in ends.items() if own}, {}
    for joint in model.getJointSet():
        frames = joint.getParentFrame(), joint.getChildFrame()
        parent, child = joined = [frame.findBaseFrame().getName() for frame in frames]
        centre, parents[child] = frames[1].getPositionInGround(state).to_numpy(), parent
        near = [marker for marker, body in owners.items() if body in joined]
        if near and ground not in joined:
            nearest = min(near, key=lambda marker: np.linalg.norm(places[marker] - centre))
            for body in marked.intersection(joined):
                ends[body].add(nearest)

    least = SHORTEST * max(map(length, combinations(places, 2)), default=0)
    pairs = {
        body: pair
        for body, own in ends.items()
        if len(own) > 1 and length(pair := max(combinations(sorted(own), 2), key=length)) > least
    }
    for body in [body for body in ends if body not in pairs]:
        children = [child for child, parent in parents.items() if parent == body]
        if len(children) == 1 and children[0] in pairs:
            pairs[body] = pairs[children[0]]
    while heirs := [body for body in ends if body not in pairs and parents.get(body) in pairs]:
        pairs |= {body: pairs[parents[body]] for body in heirs}
    return {body: pairs[body] for body in ends if body in pairs}
