from mjx_envs.tasks.tracking.rollout import UNCHANGED, begin, roll_on


def roll_out(tasks, act, hidden, changes=UNCHANGED):
    """Every trial at once, as arrays [trials, time, ...] that are padded to the longest."""
    _, rows = roll_on(tasks, act, begin(tasks[0], hidden), tasks[0].setup.evaluation_steps, changes)
    return {name: values.swapaxes(0, 1) for name, values in rows.items()}
