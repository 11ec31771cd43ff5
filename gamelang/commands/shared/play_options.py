"""The flags of every command that plays games. Their names are the fields of `matches.options.Options`."""

import click

from gamelang.commands.shared import options

DEFAULT_SPEC = "rock-paper-scissors"


def _parse_count(text: str | int) -> int:
    """Reads a whole number, which may be written as 1e6. Raises ValueError for anything else."""
    try:
        return int(text)
    except ValueError:
        if not float(text).is_integer():
            raise
        return int(float(text))


class _Count(click.ParamType):
    """The type of a flag that takes a whole number."""

    name = "N"

    def convert(self, value: str | int, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return _parse_count(value)
        except ValueError:
            self.fail(f"expected a whole number, as in 5000 or 1e6, not {value!r}")


COUNT = _Count()


def parse_counts(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[int]:
    """Converts the values of a repeatable flag, each like `10,1e3`, to one list. It is a click callback."""
    return [COUNT.convert(each, option, context) for text in given for each in text.split(",")]


learner_option = click.option(
    "--learner", multiple=True, metavar="L", help="Who plays P1, as in 'hedge(rate=0.1)'; repeatable."
)
opponent_option = click.option(
    "--opponent",
    "--against",
    multiple=True,
    metavar="O",
    help="Who plays P2; repeatable.  [default: every declared strategy]",
)
steps_option = click.option("--steps", type=COUNT, help="Stages, or episodes, in a run.  [default: 10000]")
runs_option = click.option("--runs", type=COUNT, default=64, show_default=True, help="Independent runs.")
seed_option = click.option("--seed", type=COUNT, default=0, show_default=True, help="Fixes every draw.")
jobs_option = click.option("--jobs", type=COUNT, help="Threads; the numbers are the same.  [default: every core]")
noise_option = click.option(
    "--noise", type=float, default=0.0, metavar="P", help="The probability that an action is replaced by another."
)
learning_options = options.combine(
    click.option("--experts", multiple=True, metavar="FAMILY", help="Learn over these strategies, as in 'every[:8]'."),
    click.option("--classifier", metavar="RULE", help="Learn separately in each category of this rule."),
    click.option("--refine", type=click.Choice(["time", "class"]), help="How a family of rules is refined."),
    click.option(
        "--feedback",
        type=click.Choice(["actions", "reward", "signal", "policy", "mixed"]),
        help="What P1 sees. In simulate alone, mixed gives both learners expected payoffs.  "
        "[default: what the learner needs]",
    ),
)
baseline_options = options.combine(
    click.option(
        "--baseline",
        multiple=True,
        metavar="NAME",
        help="What regret is measured against: an envelope such as bayes or cbe, order(k), shifting(k), experts, swap, "
        "categories, truth, clairvoyant, best-response, fixed-policies, markov-policies, general-policies, "
        "expert-policies, or none; repeatable.",
    ),
    click.option(
        "--time-limit",
        type=float,
        default=30,
        show_default=True,
        metavar="SECONDS",
        help="For working out the baselines; past it, their intervals are wider.",
    ),
)
run_options = options.combine(steps_option, runs_option, seed_option, jobs_option, noise_option, learning_options)
all_options = options.combine(run_options, baseline_options)
