"""Compiles a layout to one loop over the stages.

The loop is a function `void entry(int64 *words)`. Its words are the address of the time at which to return, the number
of runs, the address of each buffer, the size of each, and then the layout's variables. It plays as the loop in
`block.py` does, except that after a failure or a stop it leaves the runs in no useful state.
"""

from typing import Any

from llvmlite import binding

from gamelang.language.codegen.native import FAILURE, STOP
from gamelang.play.engine.fusion import inlining
from gamelang.play.engine.fusion.assembly import read_function
from gamelang.play.engine.fusion.lanes import in_lanes
from gamelang.play.engine.fusion.layout import CLOCK, STATUS, Arrangement, Layout
from gamelang.play.engine.stage import PAUSE, TIME
from gamelang.support.native import machine

_EFFORT = 3  # LLVM's level of optimisation

# The runs are played in turns, of as many as there are lanes. A turn lasts until the end, so that its runs stay in the
# processor's registers and cache. But if a run may ask for a pause, all must keep in step, and a turn is one stage.
_LOOP = """
declare i1 @stage({stage_kinds})

define internal void @loop(ptr %end.address, i64 %runs, {parameters}) noinline "no-builtins" {{
start:
  %end = load i64, ptr %end.address
  %time.address = getelementptr i64, ptr %buffer{CLOCK}, i64 {TIME}
  %pause.address = getelementptr i64, ptr %buffer{CLOCK}, i64 {PAUSE}
  %stop.address = getelementptr i64, ptr %buffer{STATUS}, i64 {STOP}
  %failure.address = getelementptr i64, ptr %buffer{STATUS}, i64 {FAILURE}
  br label %next.round
next.round:
  %round.start = load i64, ptr %time.address
  %pause = load i64, ptr %pause.address
  %is.unpaused = icmp eq i64 %pause, 0
  %has.time = icmp slt i64 %round.start, %end
  %goes.on = and i1 %is.unpaused, %has.time
  br i1 %goes.on, label %next.turn, label %done
next.turn:
  %first = phi i64 [0, %next.round], [%following, %turn.played]
  store i64 %round.start, ptr %time.address
  br label %next.stage
next.stage:
  %time = phi i64 [%round.start, %next.turn], [%later, %stage.played]
  %stop = load volatile i64, ptr %stop.address
  %is.stopped = icmp ne i64 %stop, 0
  br i1 %is.stopped, label %done, label %play
play:
  %has.failed = call i1 @stage({stage_arguments})
  br i1 %has.failed, label %failed, label %stage.played
stage.played:
  %later = add i64 %time, 1
  store i64 %later, ptr %time.address
  %has.stages = icmp slt i64 %later, {end_of_turn}
  br i1 %has.stages, label %next.stage, label %turn.played
turn.played:
  %following = add i64 %first, {lanes}
  %has.runs = icmp slt i64 %following, {runs}
  br i1 %has.runs, label %next.turn, label %next.round
failed:
  store i64 1, ptr %failure.address
  br label %done
done:
  ret void
}}

define void @entry(ptr %words) {{
  {reads}
  call void @loop({arguments})
  ret void
}}
"""


def compile_loop(layout: Layout) -> tuple[bytes, Arrangement]:
    """Returns the machine code of a layout's loop, and how that needs the runs' memory to be arranged.

    Raises:
        CannotFuse: If the calls do something that a fused loop cannot.
    """
    target = machine.target_machine(_EFFORT)
    if layout.in_lanes:
        one = _stage_of_one_run(layout)
        assembly, arrangement = in_lanes(read_function(one, "stage"), layout)
    else:
        arrangement = Arrangement(lanes=1, interleaved={}, common=[], may_pause=True)
        stage = inlining.stage_module(layout, target)
        _optimise(stage, target, vectorise=False, unroll=False)  # shows which loops are short, before any is unrolled
        assembly = str(stage)

    module = machine.parse(_write_loop(layout, arrangement), target)
    module.link_in(machine.parse(machine.with_attribute(assembly, "alwaysinline", "stage"), target))
    module.get_function("stage").linkage = "internal"
    _optimise(module, target, vectorise=not layout.in_lanes, unroll=not layout.in_lanes)
    return target.emit_object(module), arrangement


def _stage_of_one_run(layout: Layout) -> str:
    """Returns the assembly of the stage, optimised but without vectors, and with its loops in the simple form."""
    # For no processor in particular, LLVM unrolls short loops whole, and mostly leaves the others alone.
    target = binding.Target.from_triple(machine.host().triple).create_target_machine(opt=_EFFORT)
    module = inlining.stage_module(layout, target)
    for _ in range(2):  # unrolling comes late, and shows much more that can be simplified
        _optimise(module, target, vectorise=False, unroll=True)

    manager = binding.create_new_module_pass_manager()
    manager.add_loop_simplify_pass()
    manager.add_lcssa_pass()
    manager.add_instruction_namer_pass()
    machine.run_passes(manager, module, machine.pass_builder(target, _EFFORT))
    return str(module)


def _optimise(module: Any, target: Any, vectorise: bool, unroll: bool) -> None:
    options = binding.create_pipeline_tuning_options(speed_level=_EFFORT)
    options.loop_vectorization = vectorise
    options.slp_vectorization = False
    options.loop_interleaving = False
    options.loop_unrolling = unroll
    builder = binding.create_pass_builder(target, options)
    machine.run_passes(builder.getModulePassManager(), module, builder)


def _write_loop(layout: Layout, arrangement: Arrangement) -> str:
    numbers = range(len(layout.buffers))
    buffers = [f"ptr %buffer{number}" for number in numbers]
    sizes = [f"i64 %size{number}" for number in numbers]
    variables = inlining.variable_parameters(layout)
    of_stage = [*buffers, *sizes, *variables, "i64 %first", "i64 %runs"] if layout.in_lanes else buffers + variables

    arguments = ["ptr %end", "i64 %runs", *buffers, *sizes, *variables]
    reads = []
    for index, (kind, name) in enumerate(map(str.split, arguments)):
        reads += [f"{name}.word = getelementptr i64, ptr %words, i64 {index}", f"{name} = load {kind}, ptr {name}.word"]

    return _LOOP.format(
        stage_kinds=", ".join(argument.split()[0] for argument in of_stage),
        stage_arguments=", ".join(of_stage),
        parameters=", ".join([*inlining.buffer_parameters(layout), *sizes, *variables]),
        lanes=arrangement.lanes,
        runs="%runs" if layout.in_lanes else 0,
        end_of_turn="%later" if arrangement.may_pause else "%end",
        reads="\n  ".join(reads),
        arguments=", ".join(arguments),
        CLOCK=CLOCK,
        STATUS=STATUS,
        TIME=TIME,
        PAUSE=PAUSE,
        STOP=STOP,
        FAILURE=FAILURE,
    )
