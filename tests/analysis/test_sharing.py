from gamelang import progress
from gamelang.analysis.sharing import answers
from gamelang.model.bracket import Bracket
from gamelang.progress import Deadline


def test_time_is_shared_fairly(monkeypatch):
    class Answer:
        def __init__(self, converged):
            self.bracket = Bracket(0, 1, converged)

    clock, spent = [0.0], [0.0] * 4
    monkeypatch.setattr(progress, "now", lambda: clock[0])

    def question(index, needs):
        def ask(deadline):
            seconds = min(needs, deadline.remaining)
            clock[0] += seconds
            spent[index] += seconds
            return Answer(seconds == needs)

        return ask

    found = answers([question(*each) for each in enumerate([99, 1, 1, 99])], Deadline(40), "")
    assert spent == [19, 1, 1, 19] and [each.bracket.converged for each in found] == [False, True, True, False]
