from motorloop.reports.terminal import Terminal


def shown(ik, capsys):
    Terminal().checks({"notices": [], "ik": ik, "findings": [], "figure": None})
    return [line.split() for line in capsys.readouterr().out.splitlines()]


def test_many_markers_get_a_row_each_in_one_table(capsys):
    lines = shown({"walk": {f"m{i}": {"mean_mm": i, "max_mm": 2 * i} for i in range(9)}}, capsys)
    assert lines.count(["marker", "walk"]) == 1
    assert ["m8", "8.00", "(16.00)"] in lines


def test_residuals_that_are_all_zero_get_no_table(capsys):
    assert not shown({"walk": {"knee": {"mean_mm": 1e-6, "max_mm": 1e-4}}}, capsys)
