import pytest

from motorloop import MotorloopError
from motorloop.data.preparation import files
from motorloop.data.preparation.files import find_files, pair, split, trial_numbers

NUMBERS = {f"reach{n}": n for n in (1, 2, 3, 10)}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_files_come_in_natural_order_and_take_their_folders_name_if_they_must(tmp_path):
    touch(tmp_path, "a/t10.csv", "a/t2.csv", "b/t2.csv", "odd[1].csv")
    assert list(find_files(tmp_path, "key", ["a/*.csv"])) == ["t2", "t10"]
    assert list(find_files(tmp_path, "key", ["*/*.csv"])) == ["a_t2", "a_t10", "b_t2"]
    assert list(find_files(tmp_path, "key", ["odd[1].csv"])) == ["odd[1]"]


def test_no_files_and_too_many_are_refused(tmp_path, monkeypatch):
    touch(tmp_path, "1.csv", "2.csv", "3.csv")
    monkeypatch.setattr(files, "MAX_FILES", 2)
    for pattern, message in (("*.trc", "no file matches"), ("*.csv", "the limit of 2 files")):
        with pytest.raises(MotorloopError, match=message):
            find_files(tmp_path, "key", [pattern])


def test_a_trial_number_is_the_one_that_varies():
    names = [f"m7_trial{n}DLC_resnet50_1030000" for n in (4, 12)]
    assert list(trial_numbers(names).values()) == [4, 12]


@pytest.mark.parametrize(
    ("train", "test", "training", "testing"),
    [
        (None, None, [1, 2, 3, 10], []),
        (["1-2"], None, [1, 2], [3, 10]),
        (None, ["REACH1*"], [2, 3], [1, 10]),
        ([10], ["reach2.csv"], [10], [2]),
    ],
)
def test_a_split_takes_names_patterns_numbers_and_ranges(train, test, training, testing):
    found = [(NUMBERS[name], kind) for name, kind in split(NUMBERS, train, test).items()]
    assert found == [(n, "train") for n in training] + [(n, "test") for n in testing]


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [([1], ["1-2"], "in both"), (None, ["*"], "no condition to train on"), ([4], None, "'4'")],
)
def test_a_split_that_leaks_or_names_nothing_is_refused(train, test, message):
    with pytest.raises(MotorloopError, match=message):
        split(NUMBERS, train, test)


def test_signals_pair_by_name_or_number_and_never_by_order():
    assert pair("key", ["a", "b"], {"B": "second", "A": "first"}) == {"a": "first", "b": "second"}
    assert pair("key", ["r1", "r2"], {"emg_02": "two", "emg_05": "five"}) == {"r2": "two"}
    with pytest.raises(MotorloopError, match="cannot tell which"):
        pair("key", ["a", "b"], {"c": "first", "d": "second"})


def test_any_number_in_a_name_may_pair_it_unless_two_disagree():
    assert pair("key", ["r1", "r2"], {"trial1_143002": "one"}) == {"r1": "one"}
    with pytest.raises(MotorloopError, match="cannot tell which"):
        pair("key", ["r1", "r2"], {"trial1_probe2": "one"})
