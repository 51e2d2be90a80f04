"""Reverse-mode differentiation of a graph."""

from collections.abc import Iterator, Sequence

import numpy as np

from mjx_envs.physics.simd.graph import ONE, ZERO, Each, Graph


def pull_back(
    graph: Graph, results: Sequence[int], weights: Sequence[int], sources: Sequence[int]
) -> list[int]:
    """The gradient of the weighted sum of `results`, by each of the parameters `sources`."""
    active = graph.depending_on(sources, max(results, default=ZERO), derivatives=True)
    adjoints: dict[int, int] = {}

    def accumulate(node: int, term: int) -> None:
        if node in active:
            adjoints[node] = graph.add(adjoints.get(node, ZERO), term)

    for result, weight in zip(results, weights, strict=True):
        accumulate(result, weight)
    for node in sorted(active, reverse=True):
        if isinstance(loop := graph.loops.get(node), Each):
            for operand, term in _through_loop(graph, loop, adjoints, active):
                accumulate(operand, term)
        elif adjoint := adjoints.get(node):
            operands = graph.nodes[node][1:]
            for index, operand in enumerate(operands):
                if operand in active:
                    accumulate(operand, _term(graph, node, index, adjoint))
    return [adjoints.get(source, ZERO) for source in sources]


def _term(graph: Graph, node: int, index: int, adjoint: int) -> int:
    """`adjoint` times the derivative of `node` by one of its operands."""
    operation, *operands = graph.nodes[node]
    a, b, mul = operands[0], operands[-1], graph.mul
    match operation, index:
        case ("add", _) | ("sub", 0) | ("like", 1):
            return adjoint
        case ("sub", 1) | ("neg", 0):
            return graph.neg(adjoint)
        case "mul", _:
            return mul(adjoint, operands[1 - index])
        case ("like", 0) | ("taken", 0):
            return ZERO
        case "select", 1:
            return graph.select(a, adjoint, ZERO)
        case "select", 2:
            return graph.select(a, ZERO, adjoint)
        case "div", 0:
            return mul(adjoint, graph.div(ONE, b))
        case "div", 1:
            return graph.neg(mul(mul(adjoint, graph.div(ONE, b)), node))
        case "sqrt", 0:
            return mul(mul(adjoint, graph.number(0.5)), graph.div(ONE, node))
        case "abs", 0:
            return graph.select(graph.apply("lt", a, ZERO), graph.neg(adjoint), adjoint)
        case "sin", 0:
            return mul(adjoint, graph.apply("cos", a))
        case "cos", 0:
            return graph.neg(mul(adjoint, graph.apply("sin", a)))
        case "tanh", 0:
            return mul(adjoint, graph.sub(ONE, mul(node, node)))
        case "atan2", _:
            scaled = graph.div(adjoint, graph.add(mul(a, a), mul(b, b)))
            return graph.neg(mul(scaled, a)) if index else mul(scaled, b)
        case "pow", 0:
            return mul(adjoint, mul(b, graph.pow(a, graph.sub(b, ONE))))
    raise NotImplementedError(f"the SIMD compiler cannot differentiate '{operation}' here")


def _through_loop(
    graph: Graph, loop: Each, adjoints: dict[int, int], active: set[int]
) -> Iterator[tuple[int, int]]:
    """A second loop computes each row again, pulls it back, and adds up what rows share."""
    weights = np.array([[adjoints.get(node, ZERO) for node in row] for row in loop.taken.tolist()])
    weighted = weights.any(axis=0)
    if not weighted.any():
        return
    parameters = graph.parameters((weighted.sum(),))
    varies = np.array([not active.isdisjoint(column) for column in loop.given.T.tolist()])
    sources = loop.parameters[varies].tolist()
    results = np.array(
        pull_back(graph, loop.results[weighted].tolist(), parameters.tolist(), sources)
    )
    operands = loop.given[:, varies][:, results != ZERO]
    given = np.hstack([loop.given, weights[:, weighted]])
    node = graph.loop(given.ravel().tolist())
    sums = {operand: graph.fresh("taken", node) for operand in np.unique(operands).tolist()}
    taken = np.vectorize(sums.get, [int])(operands)
    parameters = np.append(loop.parameters, parameters)
    graph.loops[node] = Each(parameters, given, results[results != ZERO], taken, adds=True)
    yield from sums.items()
