"""What `check` prints."""

from gamelang.commands.check.result import CheckResult, ProgramFacts
from gamelang.commands.shared import terminal
from gamelang.commands.shared.terminal import count_of
from gamelang.support.errors import comma_list, printable


def text(result: CheckResult) -> str:
    """Returns the game's title, its facts, and a table of its programs."""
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
    return terminal.paragraphs(printable(result.title), terminal.facts(facts), programs)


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
