"""Finds where the runs in the lanes of a vector may go different ways, and which values may differ among them.

A value is *uniform* if it is the same in all the lanes that reach it, and otherwise *varying*. A branch on a varying
value *diverges*: the lanes part, and meet again at the first block through which all paths go on. The blocks in between
are *masked*, since only some lanes may be in them. See Moll and Hack, "Partial control-flow linearization" (2018).
"""

from collections.abc import Iterable

from gamelang.play.engine.fusion.assembly import Function, Instruction
from gamelang.play.engine.fusion.layout import CannotFuse


class Flow:
    """The control flow of a function whose loops have LLVM's simple form, and pass values out only through a `phi`.

    Blocks from which the function cannot return lead to a failure, and are left out.

    Args:
        function: The function.
        own_loads: The loads from a run's own memory, which are the origin of all that varies.

    Attributes:
        successors: For each block, those to which it may branch.
        predecessors: For each block, those that may branch to it.
        loops: For the header of each loop, the loop's blocks.
        order: The blocks. Each comes after those that lead to it, except round a loop, and each loop's are together.
        varying: The names of the varying values.
        masked: The masked blocks.
    """

    def __init__(self, function: Function, own_loads: Iterable[str]) -> None:
        self._blocks = function.blocks
        self._entry = next(iter(function.blocks))
        all_predecessors = _reversed({name: block[-1].blocks for name, block in self._blocks.items()})
        returns = [name for name, block in self._blocks.items() if block[-1].opcode == "ret"]
        if len(returns) != 1:
            raise CannotFuse("a stage that does not end in one place")
        live = _reached(returns, all_predecessors)

        self.successors = {
            name: [target for target in dict.fromkeys(block[-1].blocks) if target in live]
            for name, block in self._blocks.items()
            if name in live
        }
        self.predecessors = _reversed(self.successors)
        self.loops = self._find_loops()
        self.order = self._sort()
        self._followers = self._find_post_dominators()
        self.varying = set(own_loads)
        self.masked: set[str] = set()
        self._spread()

    def diverges(self, block: str) -> bool:
        """Returns whether the lanes in a block may leave it by different edges."""
        branch = self._blocks[block][-1]
        return len(self.successors[block]) > 1 and branch.operands[0].value in self.varying

    def leaves_loop(self, source: str, target: str) -> bool:
        """Returns whether an edge leaves a loop."""
        return any(source in body and target not in body for body in self.loops.values())

    def is_rare(self, block: str) -> bool:
        """Returns whether every edge into a block is seldom taken."""
        return all(block in self._blocks[source][-1].rare for source in self.predecessors[block])

    def seldom_reached(self) -> set[str]:
        """Returns the masked blocks to which a lane can come only by an edge that is seldom taken."""
        return {name for block in self.masked if self.is_rare(block) for name in self.region(block)}

    def region(self, block: str) -> list[str]:
        """Returns a block, and those directly after it in `order` to which a lane can come only through it."""
        region = [block]
        for name in self.order[self.order.index(block) + 1 :]:
            sources = set(self.predecessors[name]) - self.loops.get(name, set())
            if not sources <= set(region) or self.leaves_loop(block, name):
                break
            if block in self.masked and name not in self.masked:
                break
            region.append(name)
        return region

    def loops_ending_with(self, block: str) -> list[str]:
        """Returns the headers of the loops whose last block in `order` this is, from the innermost out."""
        headers = [header for header, body in self.loops.items() if block == max(body, key=self.order.index)]
        return sorted(headers, key=lambda header: len(self.loops[header]))

    def reunion(self, block: str) -> str:
        """Returns the first block that is not masked, among those through which all paths from a block go on."""
        return self._first_on_all_paths(self._followers[block] - self.masked)

    def _first_on_all_paths(self, followers: set[str]) -> str:
        return max(followers, key=lambda follower: len(self._followers[follower]))

    def _find_loops(self) -> dict[str, set[str]]:
        loops: dict[str, set[str]] = {}
        path = {self._entry: iter(self.successors[self._entry])}  # of a depth-first search
        seen = {self._entry}
        while path:
            block = next(reversed(path))
            target = next(path[block], None)
            if target is None:
                del path[block]
            elif target in path:
                body = _reached([block], self.predecessors, avoiding=target) | {target}
                if self._entry in body or target in loops:
                    raise CannotFuse("a loop with several ways in or round")
                loops[target] = body
            elif target not in seen:
                seen.add(target)
                path[target] = iter(self.successors[target])
        return loops

    def _sort(self) -> list[str]:
        waiting_for = {name: set(sources) - self.loops.get(name, set()) for name, sources in self.predecessors.items()}
        order = []
        ready = [self._entry]
        unfinished = [set(self.successors)]  # the blocks that are left of the function, and of each open loop
        while ready:
            block = next(each for each in reversed(ready) if each in unfinished[-1])
            ready.remove(block)
            order.append(block)
            if block in self.loops:
                unfinished.append(self.loops[block])
            unfinished = [left - {block} for left in unfinished if left != {block}]
            for target in self.successors[block]:
                if block in waiting_for[target]:
                    waiting_for[target].remove(block)
                    if not waiting_for[target]:
                        ready.append(target)
        return order

    def _find_post_dominators(self) -> dict[str, set[str]]:
        """Returns, for each block, the blocks through which all paths from it go, with itself."""
        followers = {name: set(self.order) for name in self.order}
        changed = True
        while changed:
            changed = False
            for name in reversed(self.order):
                of_successors = [followers[target] for target in self.successors[name]] or [set()]
                common = set.intersection(*of_successors) | {name}
                changed |= common != followers[name]
                followers[name] = common
        return followers

    def _spread(self) -> None:
        """Adds to `varying` and `masked` until each agrees with the other."""
        parted: set[str] = set()
        known = -1
        while known < len(self.varying) + len(self.masked):
            known = len(self.varying) + len(self.masked)
            for name in self.order:
                self.varying.update(each.name for each in self._blocks[name] if each.name and self._varies(each, name))
                if name not in parted and self.diverges(name):
                    parted.add(name)
                    meeting = self._first_on_all_paths(self._followers[name] - {name})
                    self.masked |= _reached(self.successors[name], self.successors, avoiding=meeting)

    def _varies(self, instruction: Instruction, block: str) -> bool:
        if any(operand.value in self.varying for operand in instruction.operands):
            return True
        # The lanes in a loop's header have all gone round equally often. Elsewhere they may have come by any edge.
        is_choice = instruction.opcode == "phi" and block not in self.loops
        return is_choice and any(source in self.masked or self.diverges(source) for source in instruction.blocks)


def _reversed(edges: dict[str, list[str]]) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {name: [] for name in edges}
    for source, targets in edges.items():
        for target in targets:
            sources[target].append(source)
    return sources


def _reached(starts: Iterable[str], edges: dict[str, list[str]], avoiding: str = "") -> set[str]:
    """Returns the blocks that can be reached from some others, with those, by paths that avoid one block."""
    reached = set()
    pending = list(starts)
    while pending:
        block = pending.pop()
        if block not in reached and block != avoiding:
            reached.add(block)
            pending += edges[block]
    return reached
