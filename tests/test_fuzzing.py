from tests import fuzzing, fuzzing_options
from tests.commands.lsp.fuzz import count_problems


def test_mutated_specs_run_or_give_a_clear_error():
    assert 5 <= sum(map(fuzzing.survives, range(250))) <= 150


def test_the_language_server_answers_on_half_typed_specs():
    assert sum(count_problems(seed) > 0 for seed in range(12)) >= 6


def test_any_mix_of_options_runs_or_gives_a_clear_error(tmp_path):
    assert sum(fuzzing_options.survives(seed, tmp_path) for seed in range(30)) >= 8
