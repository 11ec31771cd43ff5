"""The two queues of `tests.solvers.games`, in the language that Storm reads."""


def two_queues_in_prism(side: int) -> str:
    """Returns the PRISM model in which each queue has `side` possible lengths."""
    arrivals = f"0.15:(x'=min(x+1,{side - 1})) + 0.15:(y'=min(y+1,{side - 1}))"
    return f"""mdp
    module queues
      x: [0..{side - 1}]; y: [0..{side - 1}];
      [first] true -> {arrivals} + 0.7:(x'=max(x-1,0));
      [second] true -> {arrivals} + 0.7:(y'=max(y-1,0));
    endmodule
    rewards true: x + 2*y; endrewards
    """
