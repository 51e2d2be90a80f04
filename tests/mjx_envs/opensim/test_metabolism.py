import jax
import numpy as np
import pytest

from mjx_envs.bodies.metabolism import Metabolism
from mjx_envs.bodies.shown import Shown

opensim = pytest.importorskip("opensim", reason="needs the opensim extra")

from tests.mjx_envs.opensim.oracle import Oracle  # noqa: E402


def test_each_muscles_power_is_that_of_opensims_probe(leg):
    (path, loaded), rng = leg, np.random.default_rng(0)
    oracle, model = Oracle(path), loaded.model
    metabolism, probe = Metabolism(model), opensim.Bhargava2004MuscleMetabolicsProbe()
    probe.setOperation("value"), probe.set_report_total_metabolics_only(False)
    oracle.model.addProbe(probe)
    for muscle in oracle.muscles:
        probe.addMuscle(muscle.getName(), 0.5, 40, 133, 74, 111)
    commands = np.linspace(0.03, 0.9, model.nu)
    oracle.command(commands)
    rest, fibres, theirs = Shown(model).of(model.qpos0), np.ones((3, 20, model.nu)), []
    for moment in fibres.swapaxes(0, 1):
        oracle.pose(rest + rng.normal(0, 0.4, len(rest)), rng.normal(0, 4, len(rest)))
        oracle.settled(rng.uniform(0.05, 1, len(oracle.muscles)))
        state = oracle.state
        moment[:, metabolism.muscles] = np.transpose(
            [
                (m.getFiberLength(state), m.getFiberVelocity(state), m.getActiveFiberForce(state))
                for m in oracle.muscles
            ]
        )
        oracle.model.realizeReport(state)
        theirs.append(probe.getProbeOutputs(state).to_numpy()[2:])  # after the total and the basal
    ours = np.asarray(jax.jit(metabolism.power)(np.tile(commands, (20, 1)), *fibres))
    assert (fibres[1] < -0.01).any() and (fibres[1] > 0.01).any() and np.max(theirs) > 30
    np.testing.assert_allclose(ours[:, metabolism.muscles], theirs, rtol=0.01, atol=0.05)
    assert not np.delete(ours, metabolism.muscles, 1).any()
