"""`gamelang.sweep`: runs `analyze` or `simulate` over a grid, on many cores or machines, and keeps what is finished."""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gamelang.commands.sweep import dispatch
from gamelang.commands.sweep.grid import Grid, GridPoint
from gamelang.commands.sweep.inputs import Inputs, files_read_by
from gamelang.commands.sweep.journal import Journal
from gamelang.commands.sweep.result import Failure, Sweep
from gamelang.commands.sweep.values import canonical, for_table
from gamelang.commands.sweep.worker import COMMANDS, FILE_OPTIONS
from gamelang.formats.load import find
from gamelang.formats.registry import is_prism, read_game
from gamelang.language.checker.modules import load_module
from gamelang.language.checker.overrides import apply_overrides
from gamelang.play.agent.playing import agent_file
from gamelang.play.engine.match import available_cores
from gamelang.play.matches.options import Options
from gamelang.support import files, limits, progress
from gamelang.support.arguments import as_list, plain
from gamelang.support.checks import whole_number
from gamelang.support.errors import GamelangError, UsageError, comma_list, did_you_mean
from gamelang.tables.writing import write_table

Answers = dict[str, dict[str, Any]]
"""By each grid point's key, its `rows` and `notes`, or its `error`."""

_NOT_OPTIONS = ("game", "trace", "constants")
_SWEPT_OPTIONS = ("learner", "opponent", "noise")
_MOST_JOBS = 1024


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
    """Runs a command for every combination of some values. Each combination is a cell of the grid.

    Args:
        command: "analyze" or "simulate".
        spec: A path, or the name of a bundled example. It is compiled for each cell, so it cannot be a `Game`.
        params: The values of each param to sweep: a list, one value, or text such as "0.1:0.9:0.1" or "5,10,20".
        out: A CSV file for the table. Finished cells are kept beside it, and are not run again.
        cluster: The address of a Dask scheduler to work on. The default is this machine.
        jobs: The number of processes on this machine, which does not change the numbers. The default is every core.
        options: The keywords of the command. `noise` takes several values as a param does, and so do a player's
            named arguments, as in `learner="hedge(rate=0.1,0.2)"`.

    Returns:
        The rows of all the cells, and the cells that failed.

    Raises:
        GamelangError: If the arguments are wrong, or if every cell fails.
    """
    options = _normalize_options(command, options)
    out = files.output_path("--out", out, ".csv")
    jobs = available_cores() if jobs is None else whole_number("jobs", jobs, 1, _MOST_JOBS)
    if not isinstance(spec, str | os.PathLike):
        raise UsageError(f"a sweep compiles its spec for each cell, so it takes a path, not a {type(spec).__name__}")

    grid = Grid.of(
        params={} if params is None else params,
        noise=options.pop("noise", None),
        learners=as_list(options.pop("learner", None)),
        opponents=as_list(options.pop("opponent", None)),
    )
    path = find(spec)
    inputs = Inputs.of([*_spec_files(path, grid), *_option_files(options), *_agent_files(grid)])
    journal = None if out is None else Journal(out, command, path.name, version("gamelang"))

    basis = json.dumps([command, inputs.digest(), options], sort_keys=True)
    points = {_journal_key(basis, point): point for point in grid}
    answers: Answers = {}
    notes = []
    if journal:
        answers = {key: journal.cells[key] for key in points if key in journal.cells}
        notes += _export_other_releases(journal, grid, points)
    reused = len(answers)

    pending = len(points) - reused
    if pending:
        if command == "simulate":  # cores that no process needs are used as threads
            options["jobs"] = 1 if cluster else max(1, jobs // pending)
        plan = _encode_plan(command, path, inputs, options)
        pool = dispatch.on_cluster(plan, cluster) if cluster else dispatch.on_this_machine(plan, jobs)
        with pool as workers:
            _run_pending(workers, points, answers, journal)
    if all("error" in answer for answer in answers.values()):
        first = answers[next(iter(points))]
        error_class = UsageError if first.get("usage") else GamelangError
        raise error_class(first["error"])

    axes, rows, failures = _tidy_table(grid, points, answers)
    if journal:
        journal.write_csv(list(rows[0]), (row.values() for row in rows))
    notes += dict.fromkeys(note for key in points for note in answers[key].get("notes", ()))
    return Sweep(
        command=command,
        spec=os.fspath(spec),
        axes=axes,
        cells=len(points),
        reused=reused,
        failures=failures,
        notes=notes,
        out=str(journal.out) if journal else None,
        rows=rows,
        series={player.text: player.series for player in (*grid.learners, *grid.opponents) if player},
    )


def _normalize_options(command: str, options: dict[str, Any]) -> dict[str, Any]:
    """Checks a command's options, and returns them as JSON values.

    Options that have their defaults are left out, so that a later release's new option changes no journal key.
    """
    if command not in COMMANDS:
        raise UsageError(f"a sweep runs `analyze` or `simulate`, not `{command}`")
    options = {name: plain(value) for name, value in options.items()}
    parameters = inspect.signature(COMMANDS[command]).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items() if name not in _NOT_OPTIONS}
    defaults["property"] = None  # it goes to `load`, for either command

    unknown = min(options.keys() - defaults.keys(), default=None)
    if unknown:
        hint = did_you_mean(unknown, defaults) or f"its options are {comma_list(defaults, 99)}"
        raise UsageError(f"a sweep of {command} has no option `{unknown}`; {hint}")
    if command == "simulate":
        Options.among({**options, "noise": 0})  # only to check them; the noise may be a range

    normalized = {}
    for name, value in options.items():
        if name in _SWEPT_OPTIONS:
            normalized[name] = value
        elif _as_json(value) not in (_as_json(defaults[name]), None, []):
            normalized[name] = _as_json(value)
    return normalized


def _as_json(value: Any) -> Any:
    """Converts an option's value to plain JSON. A list of one name becomes that name, which means the same."""

    def convert(item: object) -> object:
        if hasattr(item, "tolist"):
            return plain(item)
        return list(item) if isinstance(item, range) else str(item)

    value = json.loads(json.dumps(value, default=convert))
    is_one_name = isinstance(value, list) and len(value) == 1 and isinstance(value[0], str)
    return value[0] if is_one_name else value


def _spec_files(path: Path, grid: Grid) -> list[Path]:
    """Returns the files that the spec reads. It also refuses a param that the spec lacks, before any process starts."""
    if is_prism(path) or read_game(path):  # a file in another format, which refers to no others
        return [path]
    module = load_module(files.read_source(path), path.parent)
    param_values = [value for values in grid.params.values() for value in values]
    paths = list(files_read_by(module, param_values))
    apply_overrides(module, {}, next(iter(grid)).params)
    return paths


def _option_files(options: dict[str, Any]) -> list[Path]:
    """Returns the files among the values of the options."""
    given = [value for name in FILE_OPTIONS for value in as_list(options.get(name))]
    return [Path(each) for each in given if isinstance(each, str) and os.path.isfile(each)]


def _agent_files(grid: Grid) -> list[Path]:
    """Returns the files of the players that are saved agents."""
    names = [agent_file(player.text) for player in (*grid.learners, *grid.opponents) if player]
    return [Path(name) for name in names if name]


def _journal_key(basis: str, point: GridPoint) -> str:
    """Returns a hash of everything that decides a grid point's answer. Journals store it, so it must never change."""
    values = {name: canonical(value) for name, value in point.coordinates().items()}
    players = [player.text if player else None for player in (point.learner, point.opponent)]
    return hashlib.sha256(json.dumps([basis, values, players], sort_keys=True).encode()).hexdigest()[:32]


def _export_other_releases(journal: Journal, grid: Grid, points: dict[str, GridPoint]) -> list[str]:
    """Where grid points are about to be run again, writes what each other release stored to a CSV of its own.

    Returns:
        A note for each such CSV.
    """
    notes = []
    for release, answers in journal.other_releases.items():
        stored = {key: point for key, point in points.items() if key in answers}
        repeated = len(stored.keys() - journal.cells.keys())
        if not repeated:
            continue
        path = journal.out.with_stem(f"{journal.out.stem}-{release}")
        _, rows, _ = _tidy_table(grid, stored, answers)
        write_table(path, list(rows[0]), (row.values() for row in rows))
        notes.append(
            f"{repeated:,} of the cells were run again, since gamelang {release} stored them and releases may "
            f"differ; its results are in {path}"
        )
    return notes


def _encode_plan(command: str, spec: Path, inputs: Inputs, options: dict[str, Any]) -> bytes:
    """Returns the message that each worker gets once, with what all the grid points have in common."""
    plan = {
        "version": version("gamelang"),
        "command": command,
        "spec": str(spec),
        "inputs": inputs,
        "options": options,
        "limits": limits.current(),
    }
    return json.dumps(plan).encode()


def _encode_task(point: GridPoint) -> bytes:
    """Returns the message that asks a worker for one grid point."""
    options: dict[str, Any] = dict(point.player_names())
    if point.noise is not None:
        options["noise"] = for_table(point.noise)
    return json.dumps({"params": point.params, "options": options}).encode()


def _run_pending(
    workers: dispatch.Workers, points: dict[str, GridPoint], answers: Answers, journal: Journal | None
) -> None:
    """Runs the grid points that have no answer, and adds each answer to `answers` and the journal as it comes."""
    pending = [key for key in points if key not in answers]
    tasks = ((key, _encode_task(points[key])) for key in pending)
    try:
        with progress.task(f"{len(pending):,} cells") as report:
            for done, (key, answer) in enumerate(dispatch.run_tasks(workers, tasks), start=1):
                if journal and "error" not in answer:
                    journal.add(key, answer)
                answers[key] = answer
                report(done / len(pending))
    except BaseException:
        kept = sum("error" not in answer for answer in answers.values())
        if journal and kept:
            progress.notice(f"{journal.path} keeps {kept:,} of the {len(points):,} cells; run this again for the rest")
        raise


def _tidy_table(
    grid: Grid, points: dict[str, GridPoint], answers: Answers
) -> tuple[list[str], list[dict[str, Any]], list[Failure]]:
    """Joins the answers into one table, in which every row has every column.

    Returns:
        The columns of the axes, the rows, and the grid points that failed.
    """
    answer_columns = dict.fromkeys(name for key in points for row in answers[key].get("rows", ()) for name in row)
    axis_columns = _axis_columns(grid, points, set(answer_columns))
    blank_row = dict.fromkeys([*axis_columns.values(), *answer_columns])
    if any("error" in answer for answer in answers.values()):
        blank_row["error"] = None

    rows = []
    failures = []
    for key, point in points.items():
        answer = answers[key]
        at = {axis_columns[name]: for_table(value) for name, value in point.coordinates().items()}
        if "error" in answer:
            at |= point.player_names()
            failures.append(Failure(at, answer["error"]))
            first_line, _, _ = answer["error"].partition("\n")
            rows.append({**blank_row, **at, "error": first_line})
        else:
            rows += [{**blank_row, **at, **row} for row in answer["rows"]]
    return list(axis_columns.values()), rows, failures


def _axis_columns(grid: Grid, points: dict[str, GridPoint], answer_columns: set[str]) -> dict[str, str]:
    """Names the column of each coordinate. A param whose name another column has is called `param.NAME`."""
    taken = answer_columns | {"error"}
    if grid.noises != [None]:
        taken.add("noise")
    names = dict.fromkeys(name for point in points.values() for name in point.coordinates())
    return {name: f"param.{name}" if name in taken else name.removeprefix("--") for name in names}
