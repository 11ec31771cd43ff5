import matplotlib
import pytest

import gamelang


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
