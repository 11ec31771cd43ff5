"""Models in PRISM's language, which Storm reads too."""

STATIONS = """mdp
// Three stations share a channel. A failed send makes a station back off, until enough ticks have passed.
const int packets;
const double clear1 = 0.9;
const double clear2 = 0.7;
const double clear3 = 0.5;

module station1
  left1 : [0..packets] init packets;
  wait1 : [0..3];
  [send1] left1>0 & wait1=0 -> clear1 : (left1'=left1-1) + (1-clear1)/2 : (wait1'=1) + (1-clear1)/2 : (wait1'=3);
  [tick] wait1>0 -> 0.6 : (wait1'=wait1-1) + 0.4 : true;
  [tick] wait1=0 -> true;
endmodule
module station2 = station1 [left1=left2, wait1=wait2, send1=send2, clear1=clear2] endmodule
module station3 = station1 [left1=left3, wait1=wait3, send1=send3, clear1=clear3] endmodule

label "sent" = left1 + left2 + left3 = 0;
rewards "delay"
  [tick] true : left1 + 2*left2 + left3;
endrewards
"""


def two_queues_in_prism(side: int) -> str:
    """Returns the two queues of `tests.solvers.games`, each of which has `side` possible lengths."""
    arrivals = f"0.15:(x'=min(x+1,{side - 1})) + 0.15:(y'=min(y+1,{side - 1}))"
    return f"""mdp
    module queues
      x: [0..{side - 1}]; y: [0..{side - 1}];
      [first] true -> {arrivals} + 0.7:(x'=max(x-1,0));
      [second] true -> {arrivals} + 0.7:(y'=max(y-1,0));
    endmodule
    rewards true: x + 2*y; endrewards
    """
