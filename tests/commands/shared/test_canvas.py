"""Plots on the user's own Axes, and ticks that keep apart."""

from itertools import pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import gamelang
from gamelang.commands.shared.learning_curves import choose_regret_scale

PRICES = (
    'game "$a_$ 5%"  actions shop: "$1_$2", "$2_$3"  actions rival: low, high  reward shop = [[3e6, 0], [1e6, 2e6]]'
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "ads.csv"
    rows = [f"the advert for $1_$2 number {row % 3},{1e6 * (row % 7)},0.333\n" for row in range(60)]
    log.write_text("ad,gain,p\n" + "".join(rows))
    game = gamelang.parse(PRICES)
    return {
        "simulate": gamelang.simulate(game, "hedge", "uniform", steps=100_000, runs=2, jobs=1),
        "slice": gamelang.analyze(game, grid=3),
        "surface": gamelang.analyze("rock-paper-scissors", grid=3),
        "audit": gamelang.audit(log, chose="ad", reward="gain", propensity="p"),
    }


def collisions(figure):
    figure.draw_without_rendering()
    found = []
    for axis in [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]:
        low, high = sorted(axis.get_view_interval())
        labels = [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
        labels = [label for label in labels if label.get_visible() and label.get_text()]
        for first, second in pairwise(labels):
            if first.get_window_extent().overlaps(second.get_window_extent()):
                found.append((first.get_text(), second.get_text()))
    return found


@pytest.mark.parametrize("name", ["simulate", "slice", "audit"])
def test_ticks_keep_apart_on_small_axes_and_labels_are_not_math(results, name):
    figure = Figure(figsize=(1.6, 0.9))
    gamelang.plot(results[name], ax=figure.subplots())
    assert collisions(figure) == []


def test_those_ticks_would_collide_if_all_were_shown():
    figure = Figure(figsize=(1.6, 0.9))
    figure.subplots().set_xticks(range(5), ["10", "100", "1,000", "10,000", "100,000"])
    assert collisions(figure)


def test_the_users_figure_and_settings_are_left_alone(results):
    settings = dict(matplotlib.rcParams)
    figure = Figure(figsize=(5, 3))
    figure.suptitle("mine")
    left, right = figure.subplots(1, 2)
    assert gamelang.plot(results["simulate"], ax=right, panel=1) is figure
    assert right.get_title("left") == "regret: bayes" and right.get_xscale() == "log"
    assert not left.has_data() and figure.axes == [left, right] and not figure.legends
    assert figure.get_suptitle() == "mine" and figure.get_size_inches().tolist() == [5, 3]
    assert dict(matplotlib.rcParams) == settings
    assert right.set_xlabel("$t$").get_parse_math()


def test_panels_go_to_axes_in_order(results):
    axes = Figure().subplots(2, 1)
    gamelang.plot(results["simulate"], ax=axes)
    assert [each.get_title("left") for each in axes] == ["against uniform", "regret: bayes"]
    (alone,) = gamelang.plot(results["simulate"], panel=1).axes
    assert alone.get_title("left") == "regret: bayes"

    flat = Figure().subplots()
    gamelang.plot(results["surface"], ax=flat)
    assert flat.get_title() == "best response"


@pytest.mark.parametrize(
    ("name", "axes", "panel", "message"),
    [
        ("simulate", 3, None, "2 panels, numbered 0 to 1, but `ax` has 3"),
        ("simulate", 1, 2, "but `panel` is 2"),
        ("simulate", 2, 1, "`panel` chooses 1"),
        ("simulate", 1, "regret", "the number of a panel"),
        ("surface", 2, None, 'with projection="3d"'),
    ],
)
def test_axes_that_do_not_fit_are_refused(results, name, axes, panel, message):
    with pytest.raises(gamelang.UsageError, match=message):
        gamelang.plot(results[name], ax=Figure().subplots(axes), panel=panel)


def test_postscript_has_truetype_fonts_and_pdf_pages_have_one_kind(results, tmp_path):
    figure = gamelang.plot(results["slice"])
    figure.savefig(tmp_path / "plot.ps")
    assert b"/FontType 42" in (tmp_path / "plot.ps").read_bytes()

    for kind in (3, 42):
        with matplotlib.rc_context({"pdf.compression": 0, "pdf.fonttype": kind}), PdfPages(tmp_path / "a.pdf") as pages:
            pages.savefig(figure)
        pdf = (tmp_path / "a.pdf").read_bytes()
        has_two_bytes_a_letter = b"[ (\0" in pdf
        assert has_two_bytes_a_letter == (b"/FontFile2" in pdf) == (kind == 42)


@pytest.mark.parametrize(("dip", "scale"), [(1, "log"), (1e-3, "linear"), (0, "linear"), (-1, "linear")])
def test_a_regret_that_dips_to_zero_is_not_put_on_a_log_axis(dip, scale):
    steps = 2.0 ** np.arange(12)
    regret = 1 / steps
    regret[5] *= dip
    axes = Figure().subplots()
    axes.plot(steps, regret)
    choose_regret_scale(axes)
    assert axes.get_yscale() == scale


def test_a_band_on_a_log_axis_starts_after_its_last_dip_to_zero():
    steps = 2.0 ** np.arange(12)
    low = np.where(np.isin(np.arange(12), [1, 4]), -0.01, 0.5 / steps)
    axes = Figure().subplots()
    axes.plot(steps, 1 / steps)
    band = axes.fill_between(steps, low, 2 / steps)
    choose_regret_scale(axes)
    x, y = band.get_paths()[0].vertices.T
    assert x.min() == steps[5] and [y[x == step].min() for step in steps[5:]] == low[5:].tolist()
