import pytest

from mjx_envs.bodies.alteration import chosen
from mjx_envs.core.errors import MotorloopError


def test_a_name_is_found_in_any_letter_case_unless_two_share_it():
    assert chosen("muscle", ["biclong"], ["TRIlong", "BIClong"]).tolist() == [False, True]
    assert chosen("muscle", ["a"], ["A", "a"]).tolist() == [False, True]
    with pytest.raises(MotorloopError, match="unknown muscle 'ab'"):
        chosen("muscle", ["ab"], ["Ab", "aB"])
