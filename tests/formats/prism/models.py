"""Small PRISM models whose answers can be worked out by hand."""

# A climber on rung 0 to 2. A step succeeds with chance p, or stays. A leap reaches the top or falls for good.
LADDER = """
mdp
const double p = 1/2;
const int top;
formula fallen = rung < 0;
module climber
  rung : [-1..top] init 0;
  [step] !fallen & rung<top -> p : (rung'=rung+1) + 1-p : true;
  [leap] !fallen & rung<top -> 0.4 : (rung'=top) + 0.6 : (rung'=-1);
endmodule
label "top" = rung=top;
rewards "effort"  [step] true : 1;  [leap] true : 5;  endrewards
rewards "height"  rung>0 : rung;  endrewards
"""

# Rain starts with chance 1/4 and stops with chance 1/2.
WEATHER = """
probabilistic
module sky
  wet : bool;
  [] !wet -> 1/4 : (wet'=true) + 3/4 : true;
  [] wet -> 1/2 : (wet'=false) + 1/2 : true;
endmodule
rewards  wet : 3;  endrewards
"""

# The host picks a door, and the guest then picks how to open it.
DOORS = """
smg
player host stage endplayer
player guest [push], [pull] endplayer
global door : [0..2];
module stage
  [] door=0 -> (door'=1);
  [] door=0 -> (door'=2);
endmodule
module visit
  result : [0..2];
  [push] door>0 & result=0 -> door/4 : (result'=1) + 1-door/4 : (result'=2);
  [pull] door>0 & result=0 -> 0.4/door : (result'=1) + 1-0.4/door : (result'=2);
endmodule
label "open" = result=1;
"""

# Two seekers each search one of three places, in one of which the hider is. The referee acts on all three choices.
SEARCH = """
csg
player first one endplayer
player second two endplayer
player hider three endplayer
module one
  a : [0..3];
  [a1] a=0 -> (a'=1);  [a2] a=0 -> (a'=2);  [a3] a=0 -> (a'=3);
endmodule
module two = one [a=b, a1=b1, a2=b2, a3=b3] endmodule
module three = one [a=c, a1=c1, a2=c2, a3=c3] endmodule
module referee
  found : bool;
  [] c=0 -> (found'=a'=c' | b'=c');
endmodule
rewards "fees"  [a1,c1] true : 6;  [a2,c2] true : 3;  [a3,c3] true : 2;  [] true : 10;  endrewards
"""
