"""The style that all plots share."""

from dataclasses import replace

import matplotlib
import pytest

import gamelang
from gamelang.commands.shared.display import text


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    spec = tmp_path_factory.mktemp("tiers") / "tiers.game"
    spec.write_text('param tier = "$1_$2"  actions shop: "$1_$2", "$2_$3"  reward shop = (shop == tier) - 2')
    return gamelang.sweep("analyze", spec, {"tier": ['"$1_$2"', '"$2_$3"']}, jobs=1)


@pytest.mark.parametrize("users_style", [{}, {"axes.formatter.use_mathtext": True, "text.usetex": True}])
def test_no_tick_is_math_and_a_pdf_has_truetype_fonts(swept, tmp_path, users_style):
    with matplotlib.rc_context(users_style):
        figure = gamelang.plot(swept)
        figure.savefig(tmp_path / "plot.pdf")
    axes = figure.axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["$1_$2", "$2_$3"]
    assert not any("mathdefault" in label.get_text() for label in axes.get_yticklabels())
    pdf = (tmp_path / "plot.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_a_constant_is_read_off_the_axis(swept):
    figure = gamelang.plot(swept)
    figure.draw_without_rendering()
    axis = figure.axes[0].yaxis
    assert "−1.000" in [label.get_text() for label in axis.get_ticklabels()]
    assert axis.get_offset_text().get_text() == ""


def test_a_sweeps_table_tells_values_apart_beside_an_offset(swept):
    rows = [{**row, "lower": 1e9 + index, "upper": 1e9 + index} for index, row in enumerate(swept.rows, 1)]
    shown = text(replace(swept, rows=rows))
    assert "1000000001" in shown and "1000000002" in shown
