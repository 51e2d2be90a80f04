"""Premotor, motor and spinal areas under Dale's law learn to reach. Then each is silenced."""

import motorloop as ml

network = ml.Areas(
    areas=[
        ml.Area(name="premotor", units=48, inputs=["goal", "go", "condition"], noise=0.01),
        ml.Area(name="motor", units=64, time_constant=0.03, inputs=["position"], noise=0.01),
        ml.Area(name="spinal", units=48, time_constant=0.01, output=True,
                inputs=["spindle_ia", "spindle_ii", "tendon_organ"]),
    ],
    connections=[
        ml.Connection(source="premotor", target="motor", delay=0.01),
        ml.Connection(source="motor", target="spinal", delay=0.01, density=0.5),
        ml.Connection(source="spinal", target="motor", delay=0.01, density=0.5),
    ],
    dale=True,
)  # fmt: skip


def jerk(window):
    """Of the hand, in units of 100 m/s³."""
    change = window.diff(window.moments.marker_velocity, order=2) / window.period**2
    return window.mean((change / 100) ** 2)


def smoothness(window):
    return window.mean(window.diff(window.activity) ** 2)


settings = {
    "controller": network,
    "penalties.terms": [ml.Term(jerk, weight=0.01), ml.Term(smoothness, weight=10)],
    "learner.learning_rate": 4e-3,
    "task": {"effort_cost": 0.5, "vary.load": 0},
}

if __name__ == "__main__":
    run = ml.train("delayed_reach", settings, out="runs/three_areas")
    for area in network.regions:
        ml.evaluate(run, ablate=area)
        ml.analyze(run, area=area)
    print(ml.report(run))
