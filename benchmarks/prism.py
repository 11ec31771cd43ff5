"""From a PRISM file to the answer, beside Storm in its sound mode. Both are asked for a relative precision of 1e-6.

To time a model of your own, give its file, a property and its constants:

    python -m benchmarks.prism MODEL PROPERTY [NAME=VALUE …]
"""

import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import stormpy

import gamelang
from benchmarks.prism_models import STATIONS
from benchmarks.timing import Comparison, timed
from gamelang.model.bracket import Bracket

_PRECISION = 1e-6


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stations.nm")
        path.write_text(STATIONS)
        for packets in (3, 10, 25):
            yield compare(path, 'Rmin=? [F "sent"]', {"packets": str(packets)})


def compare(path: Path, query: str, constants: dict[str, str]) -> Comparison:
    """Times both tools on one property, and checks that their answers agree."""

    def ours() -> Bracket:
        result = gamelang.analyze(path, property=query, constants=constants, tol=_PRECISION, time_limit=math.inf)
        return result.value

    our_time, bracket = timed(ours)
    storm_time, (value, states) = timed(lambda: _storm(path, query, constants))
    assert bracket.converged
    assert math.isclose(bracket.middle, value, rel_tol=4 * _PRECISION), (bracket, value)
    return f"PRISM file to answer, {path.stem}, {states:,} states", "Storm", our_time, storm_time


def _storm(path: Path, query: str, constants: dict[str, str]) -> tuple[float, int]:
    """Returns Storm's answer, and its number of states. Like ours, its search stops at the property's goal."""
    program = stormpy.parse_prism_program(str(path))
    settings = ",".join(f"{name}={value}" for name, value in constants.items())
    program, formulas = stormpy.instantiate_constants(program, settings, stormpy.parse_properties(query, program))
    model = stormpy.build_model(program, formulas)
    result = stormpy.model_checking(
        model, formulas[0], only_initial_states=True, environment=stormpy.environments.sound()
    )
    return result.get_value(model.initial_states[0]), model.nr_states


if __name__ == "__main__":
    model_path, text, *pairs = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:  # loads the kernels, as Storm's code is loaded by its import
        Path(scratch, "stations.nm").write_text(STATIONS)
        gamelang.analyze(Path(scratch, "stations.nm"), property='Rmin=? [F "sent"]', constants={"packets": 10})
    work, peer, seconds, peer_seconds = compare(Path(model_path), text, dict(pair.split("=") for pair in pairs))
    print(f"{work}: {seconds:.3g} s; {peer} {peer_seconds:.3g} s; ratio {peer_seconds / seconds:.3g}")
