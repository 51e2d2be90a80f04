"""An override of `learner.name` keeps what it can of the file's `learner` section."""

import pytest

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.registry import is_built_in, registered
from motorloop.config.loading import Request, shipped_configs
from motorloop.config.parsing import read_file


def switched(keys, name, **more):
    request = Request.read({"learner": keys, **more}, {"learner.name": name})
    return request.resolve(accelerator=False).learner, " ".join(request.notices)


def test_shared_keys_are_kept_in_silence():
    learner, said = switched({"learning_rate": 0.01, "batch": 5}, "td3")
    assert (learner.name, learner.learning_rate, learner.batch, said) == ("td3", 0.01, 5, "")


def test_a_foreign_key_and_a_refused_value_are_dropped_by_name():
    learner, said = switched({"learning_rate": 0.01, "temperature": 0.2, "window": 1}, "bptt")
    assert (learner.learning_rate, learner.window) == (0.01, 64)
    assert "learner.temperature=0.2, learner.window=1" in said and "learning_rate" not in said


def test_a_value_that_would_outgrow_the_budget_is_dropped():
    learner, said = switched({"window": 5000}, "bptt", train={"max_steps": 1000})
    assert learner.window == 64 and "learner.window=5000" in said


@pytest.mark.long
@pytest.mark.parametrize("path", shipped_configs().values(), ids=lambda path: path.stem)
def test_whatever_works_without_the_files_keys_works_with_them(path):
    bare = read_file(path)
    bare["learner"] = {"name": bare.get("learner", {}).get("name", "sac")}
    bare.get("accelerator", {}).pop("learner", None)
    worked = 0
    for name in (name for name, kind in registered("learner").items() if is_built_in(kind)):
        try:
            Request.read(bare, {"learner.name": name}).resolve(accelerator=True)
        except MotorloopError:
            continue
        assert Request.read(path, {"learner.name": name}).resolve(True).learner.name == name
        worked += 1
    assert worked
