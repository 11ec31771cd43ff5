"""What `check` prints."""

from gamelang.commands.check.api import Checked, ProgramFacts
from gamelang.commands.shared import terminal
from gamelang.commands.shared.terminal import counted
from gamelang.support.errors import comma_list, printable


def text(result: Checked) -> str:
    structure = result.structure
    facts = [
        *(
            (f"P{seat + 1}", f"{player}: {comma_list(labels)}")
            for seat, (player, labels) in enumerate(result.actions.items())
        ),
        ("size", _size(result)),
        ("objective", f"{result.objective}; {'zero-sum' if result.zero_sum else 'general-sum'}"),
    ]
    if result.states > 1:
        connection = "irreducible" if structure["irreducible"] else "each player can force play to reach some one state"
        facts.append(("transitions", terminal.steered_by(structure["controller"], list(result.actions))))
        if not result.unrolled_states:  # every episode starts afresh
            facts += [("structure", line) for line in [connection] * structure["reachable"] + result.notes]
    rows = [(each.name, each.kind, ", ".join(each.players), _description(each)) for each in result.programs]
    programs = terminal.table(("program", "kind", "for", "class"), rows, text_columns=4) if rows else ""
    return terminal.paragraphs(printable(result.title), terminal.facts(facts), programs)


def _size(result: Checked) -> str:
    rest = f"{counted(result.cells, 'cell')}, {counted(result.transitions, 'transition')}"
    unrolled = f"; over all steps, {counted(result.unrolled_states, 'state')}" if result.unrolled_states else ""
    return f"{counted(result.states, 'state')}{unrolled}, {rest}"


def _description(program: ProgramFacts) -> str:
    category = (
        f"finite automaton of {counted(program.nodes or 0, 'node')}"
        if program.category == "finite"
        else program.category
    )
    reaction = None if program.reactive is None else "reactive" if program.reactive else "oblivious"
    described = ", ".join(filter(None, [category, reaction])) or "depends on its arguments"
    members = counted(program.members, "member") if isinstance(program.members, int) else program.members
    return f"{members}; the first is {described}" if members else described
