"""Sweeps that resume, fail, are killed, and run on a Dask cluster that the tests start on this machine."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

import gamelang
from gamelang.cli.main import group
from gamelang.commands.sweep import dispatch
from gamelang.support import progress
from gamelang.support.errors import GamelangError, UsageError
from tests.playing import rows_of

FIXTURE = Path(__file__).parent / "sweep-version-1"
SPEC = """
import "parts/shared.game"
param p = 1/2
param wait = 0
actions a: x, y
actions b: x, y
chance hit = bernoulli(p)
reward a = hit * prizes[a][b] + bonus[a][b]
strategy slow for b {
  memory n = 0.0
  play {x: 0.3, y: 0.7}
  update { for i in 1..wait { n += sqrt(i + n) } }
}
"""
PLAY = {"learner": "hedge", "steps": 200, "runs": 4, "baseline": "none"}


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A spec with an import, a table beside that, and a table at an absolute path."""
    folder = tmp_path / "user" / "parts"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    Path("spec.game").write_text(SPEC)
    Path("../bonus.csv").write_text("0,0\n0,0\n")
    (folder / "prizes.csv").write_text("2,0\n0,2\n")
    bonus = (tmp_path / "bonus.csv").as_posix()
    (folder / "shared.game").write_text(f'let prizes = table("prizes.csv") let bonus = table("{bonus}")')
    return folder.parent


def sweep_p(values, **options):
    return gamelang.sweep("analyze", "spec.game", {"p": values}, **{"out": "out.csv", "jobs": 1, **options})


def game_values(result):
    return {row["p"]: pytest.approx(row["lower"]) for row in result.table() if row["quantity"] == "value"}


def wait_until(condition):
    end = time.monotonic() + 120
    while True:
        found = condition()
        if found:
            return found
        assert time.monotonic() < end
        time.sleep(0.05)


def stored_cells(name="out.csv"):
    journal = Path(f"{name}.sweep")
    return journal.read_text().count('"cell"') if journal.exists() else 0


def address_in(path):
    with suppress(FileNotFoundError, json.JSONDecodeError):  # the scheduler may be still writing it
        return json.loads(path.read_text())["address"]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start_module(*arguments, **options):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", *arguments], **quiet))
            stack.callback(process.kill)
            return process

        yield start_module


def test_only_what_is_new_or_changed_is_run(here):
    first = sweep_p("0.1:0.3:0.1")
    assert (game_values(first), first.reused) == ({0.1: 0.1, 0.2: 0.2, 0.3: 0.3}, 0)
    with open("out.csv.sweep", "a") as journal:
        journal.write('\n{"cell": "cut sh')
    assert sweep_p("1/10,0.3,0.4").reused == 2
    assert sweep_p("0.1:0.4:0.1", jobs=2, tol=None, ties="all").reused == 4
    assert sweep_p("0.1", tol=1e-3).reused == 0
    Path("parts/prizes.csv").write_text("4,0\n0,4\n")
    changed = sweep_p("0.1")
    assert (game_values(changed), changed.reused) == ({0.1: 0.2}, 0)
    assert [float(row["lower"]) for row in rows_of("out.csv")] == [row["lower"] for row in changed.table()]


def test_the_first_format_still_opens_and_others_files_are_safe(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "copy"))
    journal = Path("out.csv.sweep").read_bytes()
    stored = [row["lower"] for line in journal.splitlines() for row in json.loads(line).get("rows", ())]
    result = sweep_p("1:3")
    assert (result.reused, game_values(result)) == (0, {1: 0.5, 2: 2 / 3, 3: 0.75})
    assert "3 of the cells were run again, since gamelang 0.1.0" in result.notes[0]
    assert sorted(float(row["lower"]) for row in rows_of("out-0.1.0.csv")) == sorted(stored)
    assert Path("out.csv.sweep").read_bytes().startswith(journal)
    names = set(Path().iterdir())
    again = sweep_p("1:3")
    assert (again.reused, again.notes, set(Path().iterdir())) == (3, [], names)
    assert gamelang.plot(result).axes[0].lines[0].get_xdata().tolist() == [1, 2, 3]

    def assert_refused(message, command="analyze"):
        before = {each: each.read_bytes() for each in Path().iterdir()}
        with pytest.raises(GamelangError, match=message):
            gamelang.sweep(command, "spec.game", {"p": "1:3"}, out="out.csv")
        assert {each: each.read_bytes() for each in Path().iterdir()} == before

    assert_refused("belongs to `sweep analyze spec.game`", "simulate")
    Path("out.csv").write_text("my own notes")
    assert_refused("has changed since this sweep wrote it")
    Path("out.csv.sweep").write_text('{"gamelang-sweep": 2}')
    assert_refused("needs a newer gamelang")
    Path("out.csv.sweep").write_text("more notes")
    assert_refused("is not the journal of a sweep")
    Path("out.csv.sweep").unlink()
    assert_refused("is not this sweep's")


def test_the_command_reports_a_failed_cell_and_keeps_the_others(here):
    arguments = "--set p=0.5,1.5 --learner hedge(rate=0.1,1) --noise 0.1 --steps 200 --runs 4 --baseline none --jobs 1"
    result = CliRunner().invoke(group, ["sweep", "simulate", *arguments.split(), "--json", "--plot", "p.png"])
    assert (result.exit_code, stored_cells("spec-simulate.csv")) == (1, 2)
    assert "2 of the 4 cells failed" in result.stderr
    found = json.loads(result.stdout)
    assert "spec.game:7" in found["failures"][0]["error"]
    assert [(row["p"], row["learner.rate"], bool(row["error"])) for row in found["rows"]] == [
        (p, rate, p > 1) for p in (0.5, 1.5) for rate in (0.1, 1)
    ]
    direct = gamelang.simulate("spec.game", **{**PLAY, "learner": "hedge(rate=1)"}, noise=0.1).table()[0]
    assert direct.items() <= found["rows"][1].items()


def test_a_saved_agent_is_sent_to_the_workers_and_counts_as_an_input(here):
    def sweep_agent():
        return gamelang.sweep("simulate", "spec.game", out="out.csv", **{**PLAY, "learner": "resumed(parts/a.npz)"})

    agent = gamelang.agent("spec.game", "hedge")
    agent.save("parts/a.npz")
    assert [sweep_agent().reused, sweep_agent().reused] == [0, 1]
    gamelang.agent("spec.game", "hedge(rate=1)").save("parts/a.npz")
    assert sweep_agent().reused == 0


def test_refusals(here, monkeypatch):
    with pytest.raises(UsageError, match="has no param `q`"):
        gamelang.sweep("analyze", "spec.game", {"q": "1,2"})
    with pytest.raises(UsageError, match="did you mean `steps`"):
        gamelang.sweep("simulate", "spec.game", step=5)
    with pytest.raises(UsageError, match="is an input"):
        sweep_p("0.5", out="parts/prizes.csv")
    with pytest.raises(UsageError, match="did you mean `hedge`"):
        gamelang.sweep("simulate", "spec.game", learner="hedg", out="out.csv")
    assert not list(Path().glob("out*"))
    monkeypatch.setattr(dispatch, "_CONNECT_SECONDS", 0.1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(GamelangError, match="cannot reach a Dask scheduler"):
            sweep_p("0.5", cluster=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(GamelangError, match=r"gamelang\[cluster\]"):
            sweep_p("0.5", cluster=address)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_a_sweep_that_is_stopped_loses_nothing_and_leaves_nothing(here, start, hears_ctrl_c, signal_name):
    stop = signal.Signals[signal_name]
    scratch = here / "scratch"
    scratch.mkdir()
    arguments = "sweep simulate --set wait=0,5000000 --learner hedge --steps 200 --runs 4 --baseline none --out out.csv"
    process = start("gamelang", *arguments.split(), "--jobs", "1", env={**os.environ, "TMPDIR": str(scratch)})
    wait_until(stored_cells)
    children = psutil.Process(process.pid).children()
    process.send_signal(stop)
    assert process.wait(120) == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: all(map(has_ended, children)))
    assert children and not Path("out.csv").exists() and not list(scratch.iterdir())
    assert gamelang.sweep("simulate", "spec.game", {"wait": 0}, out="out.csv", **PLAY).reused == 1


@pytest.fixture
def cluster(start, tmp_path, monkeypatch):
    """A scheduler's address, and a function that starts a worker, in a folder away from the user's."""
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    loopback += ["--scheduler-file", "scheduler.json"]
    start("dask", "scheduler", "--port", "0", *loopback, cwd=elsewhere)
    worker = ["dask", "worker", "--no-nanny", "--nthreads", "1", *loopback]
    monkeypatch.setattr(dispatch, "_CONNECT_SECONDS", 120)
    address = wait_until(lambda: address_in(elsewhere / "scheduler.json"))
    return address, lambda *more: start(*worker, *more, cwd=elsewhere)


def test_a_sweep_says_when_it_has_no_worker_and_when_one_lacks_gamelang(here, cluster):
    address, start_worker = cluster
    notices = []

    class Obliging(progress.Listener):
        def notice(self, message):
            notices.append(message)
            start_worker("--preload", "import sys; sys.modules['gamelang'] = None")

    with progress.listening(Obliging()), pytest.raises(GamelangError, match=r"127\.0\.0\.1.*cannot load gamelang"):
        sweep_p("0.5", cluster=address)
    assert notices == [f"waiting for a worker; start one with: dask worker {address}"]


def test_a_cluster_gives_the_same_file_without_the_users_disk_and_despite_deaths(here, cluster, tmp_path):
    address, start_worker = cluster
    first = start_worker()
    grid = {"p": "0.1:0.6:0.1", "wait": 10_000}
    gamelang.sweep("simulate", "spec.game", grid, out="local.csv", jobs=2, **PLAY)

    class Disrupting(progress.Listener):
        def task(self, description):
            shutil.rmtree("parts")
            (tmp_path / "bonus.csv").unlink()
            return nullcontext(self.report)

        def report(self, done):
            if stored_cells() == 1:
                psutil.Process(first.pid).children()[0].kill()
            if stored_cells() == 3:
                first.kill()
                start_worker()

    with progress.listening(Disrupting()):
        result = gamelang.sweep("simulate", "spec.game", grid, out="out.csv", cluster=address, **PLAY)
    assert first.wait(120) != 0 and not Path("parts").exists()
    assert not result.failures
    assert Path("out.csv").read_bytes() == Path("local.csv").read_bytes()


def test_a_workers_memory_limit_counts_its_cells_and_no_process_outlasts_the_sweep(here, cluster):
    address, start_worker = cluster
    worker = psutil.Process(start_worker("--memory-limit", "550MB").pid)
    Path("line.game").write_text(
        "param n = 1  actions a: x, y  actions b: x, y  state s: 0..n = 0  transition s = min(s + 1, n)  reward a = s"
    )
    result = gamelang.sweep("analyze", "line.game", {"n": [1, 4_000_000]}, cluster=address)
    assert [each.at for each in result.failures] == [{"n": 4_000_000}]
    assert "--memory-limit, 550 MB" in result.failures[0].error
    gamelang.sweep("analyze", "line.game", {"n": 1}, cluster=address)
    assert worker.children()
    wait_until(lambda: not worker.children())


def test_a_specs_warnings_reach_the_log_and_a_sweeps_notes(tmp_path, caplog):
    spec = tmp_path / "idle.game"
    spec.write_text("actions a: x, y param p = 1 reward a = p automaton m { node on plays x node off plays y }")
    gamelang.load(spec)
    (note,) = gamelang.sweep("analyze", spec, {"p": [1, 2]}, jobs=1).notes
    assert "`off` can never be reached" in note and "`off` can never be reached" in caplog.text
