"""What `check` prints."""

from gamelang.commands.check.result import CellFacts, CheckResult, ProgramFacts, StateFacts
from gamelang.commands.shared import terminal
from gamelang.commands.shared.terminal import count_of
from gamelang.model.game import PASS, format_assignment, format_label
from gamelang.support.errors import comma_list, printable

_MOST_CELLS = 40
_MOST_SUCCESSORS = 6


def text(result: CheckResult) -> str:
    """Returns the game's title, its facts, a table of its programs, and any states that were asked for."""
    facts = []
    for number, (player, labels) in enumerate(result.actions.items(), start=1):
        facts.append((f"P{number}", f"{player}: {comma_list(labels)}"))
    facts.append(("size", _size(result)))
    facts.append(("objective", f"{result.objective}; {'zero-sum' if result.zero_sum else 'general-sum'}"))
    if result.states > 1:
        facts += _structure(result)
    facts += [(kind, comma_list(names)) for kind, names in result.offers.items()]

    rows = [(each.name, each.kind, ", ".join(each.players), _program_class(each)) for each in result.programs]
    programs = terminal.table(("program", "kind", "for", "class"), rows, text_columns=4) if rows else ""
    return terminal.paragraphs(printable(result.title), terminal.facts(facts), programs, *_states(result))


def _states(result: CheckResult) -> list[str]:
    """Returns a heading and a table for each state that is shown."""
    parts = []
    for state in result.shown_states:
        heading = format_assignment(state.state) or "the only state"
        if state.start > 0:
            heading += " (a start)"
        if state.terminal:
            heading += ": play has ended"
        parts += [printable(heading), _cells(state)]
    hidden = 0 if result.named_states is None else len(result.named_states) - len(result.shown_states)
    if hidden:
        parts.append(terminal.notes([f"{hidden:,} more states fit; give more variables to choose among them"]))
    return parts


def _cells(state: StateFacts) -> str:
    """Returns a table with a row for each successor of each pair of actions. It names the variables that change."""
    if not state.cells:
        return ""
    first = state.cells[0]
    players = [player for player in first.actions if any(cell.actions[player] != PASS for cell in state.cells)]
    amounts = [name for name in ("reward", "opponent_reward", "duration") if getattr(first, name) is not None]
    rows = []
    for cell in state.cells[:_MOST_CELLS]:
        lead = [format_label(cell.actions[player]) for player in players]
        lead += [terminal.number(getattr(cell, name)) for name in amounts]
        for successor in _successors(state, cell):
            rows.append([*lead, *successor])
            lead = [""] * len(lead)

    header = [
        *players,
        *(name.replace("_", " ") for name in amounts),
        *(["probability", "next"] if state.state else []),
    ]
    table = terminal.table(header, rows, text_columns=len(header))
    hidden = len(state.cells) - _MOST_CELLS
    return f"{table}\nand {hidden:,} more pairs of actions, which --json lists" if hidden > 0 else table


def _successors(state: StateFacts, cell: CellFacts) -> list[list[str]]:
    if not state.state:
        return [[]]
    rows = []
    for successor in cell.successors[:_MOST_SUCCESSORS]:
        changes = {name: value for name, value in successor["state"].items() if value != state.state[name]}
        rows.append([terminal.number(successor["probability"]), format_assignment(changes) or "no change"])
    rest = cell.successors[_MOST_SUCCESSORS:]
    if rest:
        rows.append([terminal.number(sum(each["probability"] for each in rest)), count_of(len(rest), "other state")])
    return rows


def _size(result: CheckResult) -> str:
    states = count_of(result.states, "state")
    if result.terminal_states is not None:
        states += f" ({result.terminal_states:,} terminal)"
    if result.unrolled_states:
        states += f"; over all steps, {count_of(result.unrolled_states, 'state')}"
    return f"{states}, {count_of(result.cells, 'cell')}, {count_of(result.transitions, 'transition')}"


def _structure(result: CheckResult) -> list[tuple[str, str]]:
    structure = result.structure
    facts = [("transitions", terminal.describe_controller(structure["controller"], list(result.actions)))]
    if result.unrolled_states or result.terminal_states is not None:
        return facts  # every episode starts afresh, so long-run structure does not matter

    if structure["reachable"]:
        connection = "irreducible" if structure["irreducible"] else "each player can force play to reach some one state"
        facts.append(("structure", connection))
    return facts + [("structure", note) for note in result.notes]


def _program_class(program: ProgramFacts) -> str:
    traits = []
    if program.category == "finite":
        traits.append(f"finite automaton of {count_of(program.nodes or 0, 'node')}")
    elif program.category:
        traits.append(program.category)
    if program.reactive is not None:
        traits.append("reactive" if program.reactive else "oblivious")
    description = ", ".join(traits) or "depends on its arguments"

    members = count_of(program.members, "member") if isinstance(program.members, int) else program.members
    return f"{members}; the first is {description}" if members else description
