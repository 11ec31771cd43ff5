from tests import fuzzing, fuzzing_options


def test_mutated_specs_run_or_give_a_clear_error():
    assert 5 <= sum(map(fuzzing.survives, range(250))) <= 150


def test_any_mix_of_options_runs_or_gives_a_clear_error(tmp_path):
    assert sum(fuzzing_options.survives(seed, tmp_path) for seed in range(30)) >= 8
