"""`analyze` or `simulate` over a grid of parameters, on many cores or machines, keeping what is finished."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gamelang.commands.shared.result import strict_json
from gamelang.commands.sweep import dispatch
from gamelang.commands.sweep.grid import Grid, GridPoint, canonical, for_table
from gamelang.commands.sweep.inputs import Inputs, read_by
from gamelang.commands.sweep.journal import Journal
from gamelang.commands.sweep.worker import COMMANDS
from gamelang.formats.load import find
from gamelang.formats.registry import read_game
from gamelang.language.checker.modules import load_module
from gamelang.language.checker.overrides import apply_overrides
from gamelang.play.engine.match import available_cores
from gamelang.play.matches.options import Options, whole_number
from gamelang.support import files, limits, progress
from gamelang.support.arguments import plain, several
from gamelang.support.errors import GamelangError, UsageError, comma_list, did_you_mean
from gamelang.tables.writing import write_table

Answers = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Failure:
    at: dict[str, Any]
    error: str


@dataclass(frozen=True)
class Sweep:
    command: str
    spec: str
    axes: list[str]  # the columns that say which cell a row is from
    cells: int
    reused: int  # how many an earlier run had finished
    failures: list[Failure]
    notes: list[str]
    out: str | None
    rows: list[dict[str, Any]] = field(repr=False)
    series: dict[str, str] = field(repr=False)  # each swept player's name, without the swept arguments

    def table(self) -> list[dict[str, Any]]:
        """The rows of each cell's own table, after its axes. A cell that failed has one row, with its `error`."""
        return [dict(row) for row in self.rows]

    def to_json(self) -> dict[str, Any]:
        return strict_json({name: value for name, value in vars(self).items() if name != "series"})


@files.job()
def sweep(
    command: str,
    spec: str | os.PathLike[str],
    params: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    cluster: str | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Sweep:
    """Runs `command`, "analyze" or "simulate", with its `options` for every combination of the `params`.

    A param's values are a list, or text such as "0.1:0.9:0.1". So are `noise` and a player's named arguments, as in
    `learner="hedge(rate=0.1,0.2)"`. With `out`, a CSV file, finished cells are kept and not run again. `cluster` is the
    address of a Dask scheduler; without one, `jobs` processes work here. It raises only if no cell succeeds.
    """
    options, out = _settings(command, options), files.output_path("--out", out, ".csv")
    jobs = available_cores() if jobs is None else whole_number("jobs", jobs, 1, 1024)
    if not isinstance(spec, str | os.PathLike):
        raise UsageError(f"a sweep compiles its spec for each cell, so it takes a path, not a {type(spec).__name__}")
    players = (several(options.pop(role, None)) for role in ("learner", "opponent"))
    grid, path = Grid.of({} if params is None else params, options.pop("noise", None), *players), find(spec)
    path = Path(os.path.relpath(path)) if path.is_absolute() else path  # workers find it from their own folder
    inputs = Inputs.of([*_spec_files(path, grid), *_point_files(options)])
    journal = None if out is None else Journal(out, command, path.name, version("gamelang"))
    written = str(journal.out) if journal else None
    basis = json.dumps([command, inputs.digest(), options], sort_keys=True)
    cells = {_key(basis, cell): cell for cell in grid}
    answers = {key: journal.cells[key] for key in cells if key in journal.cells} if journal else {}
    reused = len(answers)
    upgrade_notes = _export_other_releases(journal, grid, cells) if journal else []
    if pending := len(cells) - reused:
        threads = {"jobs": 1 if cluster else max(1, jobs // pending)} if command == "simulate" else {}
        plan = {"version": version("gamelang"), "command": command, "spec": str(path), "inputs": inputs}
        encoded = json.dumps({**plan, "options": {**options, **threads}, "limits": limits.current()}).encode()
        with dispatch.on_cluster(encoded, cluster) if cluster else dispatch.local(encoded, jobs) as workers:
            _work(workers, cells, answers, journal)
    if all("error" in each for each in answers.values()):
        first = answers[next(iter(cells))]
        raise (UsageError if first.get("usage") else GamelangError)(first["error"])
    axes, rows, failures = _tidy(grid, cells, answers)
    if journal:
        journal.write_csv(list(rows[0]), (row.values() for row in rows))
    notes = [*upgrade_notes, *dict.fromkeys(note for key in cells for note in answers[key].get("notes", ()))]
    series = {each.text: each.series for each in (*grid.learners, *grid.opponents) if each}
    return Sweep(command, os.fspath(spec), axes, len(cells), reused, failures, notes, written, rows, series)


def _settings(command: str, options: dict[str, Any]) -> dict[str, Any]:
    """As JSON, and without those that are left as they are, so that a later release's new option changes no key."""
    if command not in COMMANDS:
        raise UsageError(f"a sweep runs `analyze` or `simulate`, not `{command}`")
    options = {name: plain(value) for name, value in options.items()}
    known = dict(inspect.signature(COMMANDS[command]).parameters)
    known = {name: each.default for name, each in known.items() if name not in ("game", "trace")}
    if name := min(options.keys() - known.keys(), default=None):
        hint = did_you_mean(name, known) or f"its options are {comma_list(known, 99)}"
        raise UsageError(f"a sweep of {command} has no option `{name}`; {hint}")
    if command == "simulate":
        Options.among({**options, "noise": 0})  # only to check them; the noise may be a range
    swept = {name: options[name] for name in options.keys() & {"learner", "opponent", "noise"}}
    fixed = {name: _as_json(value) for name, value in options.items() if name not in swept}
    return swept | {name: value for name, value in fixed.items() if value not in (_as_json(known[name]), None, [])}


def _as_json(value: Any) -> Any:
    """A list of one name means the same as the name."""

    def simpler(each: object) -> object:
        return plain(each) if hasattr(each, "tolist") else list(each) if isinstance(each, range) else str(each)

    value = json.loads(json.dumps(value, default=simpler))
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str) else value


def _spec_files(path: Path, grid: Grid) -> list[Path]:
    """Also refuses a param that the spec lacks, before any process starts."""
    if read_game(path):
        return [path]
    module = load_module(files.read_source(path), path.parent)
    found = list(read_by(module, [value for values in grid.params.values() for value in values]))
    apply_overrides(module, {}, next(iter(grid)).params)
    return found


def _point_files(options: dict[str, Any]) -> Iterator[Path]:
    return (Path(each) for each in several(options.get("at")) if isinstance(each, str) and os.path.isfile(each))


def _key(basis: str, cell: GridPoint) -> str:
    """Stored in journals, so it must never change."""
    values = {name: canonical(value) for name, value in cell.coordinates().items()}
    players = [each and each.text for each in (cell.learner, cell.opponent)]
    return hashlib.sha256(json.dumps([basis, values, players], sort_keys=True).encode()).hexdigest()[:32]


def _export_other_releases(journal: Journal, grid: Grid, cells: dict[str, GridPoint]) -> list[str]:
    """Where cells are about to be run again, writes what each other release stored to a CSV of its own.

    Returns:
        A note for each such CSV.
    """
    notes = []
    for release, answers in journal.other_releases.items():
        stored = {key: cell for key, cell in cells.items() if key in answers}
        if again := len(stored.keys() - journal.cells.keys()):
            path = journal.out.with_stem(f"{journal.out.stem}-{release}")
            _, rows, _ = _tidy(grid, stored, answers)
            write_table(path, list(rows[0]), (row.values() for row in rows))
            notes.append(
                f"{again:,} of the cells were run again, since gamelang {release} stored them and releases may "
                f"differ; its results are in {path}"
            )
    return notes


def _work(workers: dispatch.Workers, cells: dict[str, GridPoint], answers: Answers, journal: Journal | None) -> None:
    def task(cell: GridPoint) -> bytes:
        players = {role: each.text for role, each in (("learner", cell.learner), ("opponent", cell.opponent)) if each}
        noise = {} if cell.noise is None else {"noise": for_table(cell.noise)}
        return json.dumps({"params": cell.params, "options": {**players, **noise}}).encode()

    pending, before = [key for key in cells if key not in answers], len(answers)
    try:
        with progress.task(f"{len(pending):,} cells") as report:
            for key, answer in dispatch.answers(workers, ((key, task(cells[key])) for key in pending)):
                if journal and "error" not in answer:
                    journal.add(key, answer)
                answers[key] = answer
                report((len(answers) - before) / len(pending))
    except BaseException:
        if journal and (kept := sum("error" not in each for each in answers.values())):
            progress.notice(f"{journal.path} keeps {kept:,} of the {len(cells):,} cells; run this again for the rest")
        raise


def _tidy(
    grid: Grid, cells: dict[str, GridPoint], answers: Answers
) -> tuple[list[str], list[dict[str, Any]], list[Failure]]:
    measures = dict.fromkeys(name for key in cells for row in answers[key].get("rows", ()) for name in row)
    taken = {*measures, "error", *(["noise"] if grid.noises != [None] else [])}
    axes = {
        name: f"param.{name}" if name in taken else name.removeprefix("--")
        for name in dict.fromkeys(name for cell in cells.values() for name in cell.coordinates())
    }
    blank = dict.fromkeys([*axes.values(), *measures, *["error"] * any("error" in each for each in answers.values())])
    rows, failures = [], []
    for key, cell in cells.items():
        at, answer = {axes[name]: for_table(value) for name, value in cell.coordinates().items()}, answers[key]
        if "error" in answer:
            at |= {role: each.text for role, each in (("learner", cell.learner), ("opponent", cell.opponent)) if each}
            failures.append(Failure(at, answer["error"]))
        rows += [
            {**blank, **at, **row} for row in answer.get("rows") or [{"error": answer["error"].partition("\n")[0]}]
        ]
    return list(axes.values()), rows, failures
