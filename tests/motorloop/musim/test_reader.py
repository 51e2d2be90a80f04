import pytest

from motorloop import MotorloopError
from motorloop.musim.reader import read_keys

PLAIN = """trajectory_scaling = [2, 4]
center = [[1, 2, 3], [4, 5, 6]]
visual_distance_bodies = [[hand;target0], [elbow;target1]]
RL_algorithm = 'TD3'
kinematics_path = my data/day#1
joint_feedback = True
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **overrides):
        (tmp_path / "configs.txt").write_bytes(text.encode(encoding))
        return read_keys(tmp_path / "configs.txt", overrides)

    return read


def test_values(read):
    keys, repeats = read(PLAIN)
    assert keys.trajectory_scaling == (2, 4)
    assert keys.center == ((1, 2, 3), (4, 5, 6))
    assert keys.visual_distance_bodies == (("hand", "target0"), ("elbow", "target1"))
    assert (keys.rl_algorithm, keys.kinematics_path) == ("td3", "my data/day#1")
    assert keys.joint_feedback
    assert not repeats


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("trajectory", "\ufefftrajectory"),
        ("\n", "  # it's [a]; remark\n\n\t"),
        ("\n", " ; a remark\n; another\n[section]\n"),
        (" = ", "="),
        (" = ", ":\t"),
        (" = ", " "),
        (";", " ; "),
        ("RL_algorithm = 'TD3'", '--rl-ALGORITHM = "td3"'),
        (" = True", ""),
        ("True", "true"),
        ("/", "\\"),
    ],
)
def test_other_spellings_read_the_same(read, old, new):
    assert read(PLAIN.replace(old, new)) == read(PLAIN)


def test_a_comment_in_another_encoding_does_no_harm(read):
    assert read("# µSim\n" + PLAIN, "cp1252") == read(PLAIN)


def test_a_blank_list_is_empty(read):
    assert read(PLAIN + "visual_velocity =  # none")[0].visual_velocity == ()


def test_the_last_of_a_repeated_key_counts_and_is_reported(read):
    keys, (repeat,) = read(PLAIN + "lr = 0.1\nLR = .2")
    assert keys.lr == 0.2
    assert repeat.startswith("lr:")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hiden_size = 3", "line 7: unknown µSim key 'hiden_size'. Did you mean 'hidden_size'"),
        ("lr = 0,003", "line 7: lr = '0,003'"),
        ("lr = nan", "line 7: lr = 'nan'"),
        ("hidden_size = __import__('os').getpid()", "line 7: hidden_size"),
        ("hidden_size", "line 7: hidden_size"),
        ("model = lstm", "'rnn' or 'gru'"),
        ("center = [[1, 2], [3, 4, 5, 6]]", "three numbers"),
        ("center = [[1, 2, 3],", "brackets"),
        ("visual_distance_bodies = [[hand, target0]]", "pairs"),
        ("= 3", "line 7: expected `key = value`"),
        pytest.param("#" * 300_000, "larger than", id="huge"),
    ],
)
def test_mistakes_are_named(read, line, message):
    with pytest.raises(MotorloopError, match=message):
        read(PLAIN + line)


def test_keys_without_a_default_must_be_given(read):
    with pytest.raises(MotorloopError, match="center must be given"):
        read("trajectory_scaling = 1")
