"""The source of small games that several files of tests play."""

# P1 does not steer. Its menu, and P2's, depend on the state; chance decides part of the reward.
MARKET = """
state mood: calm, wild
actions buyer: hold, buy
actions buyer: hedge when mood == wild
actions seller: low, high
actions seller: crash when mood == wild
chance tip = bernoulli(1/4)
transition mood = if seller == high then {wild: 0.7, calm: 0.3} else calm
reward buyer = 4 * tip + (if mood == calm then when_calm[buyer][seller] else when_wild[buyer][seller])
let when_calm = [[1, 0], [-1, 3]]
let when_wild = [[0, 2, 1], [4, -2, 0], [1, 1, 3]]
signal = seller == low
strategy moody for seller = if t % 3 == 0 then {low: 0.1, high: 0.9} else uniform(actions(me))
strategy steady for seller = {low: 1/4, high: 3/4}
strategy follower for buyer = if t > 0 and last(other) == high then buy else hold
strategy coin for buyer = {hold: 0.3, buy: 0.7}
classifier phase = t % 3
"""
MARKET_PAYOFF = {
    (mood, a, b): 1 + value
    for mood, matrix in {"calm": [[1, 0], [-1, 3]], "wild": [[0, 2, 1], [4, -2, 0], [1, 1, 3]]}.items()
    for a, row in zip(("hold", "buy", "hedge"), matrix, strict=False)
    for b, value in zip(("low", "high", "crash"), row, strict=False)
}
MARKET_MENU = {"calm": ("hold", "buy"), "wild": ("hold", "buy", "hedge")}

DILEMMA = """
actions me_: c, d
actions you: c, d
reward me_ = [[3, 0], [5, 1]]
reward you = [[3, 5], [0, 1]]
strategy kind = c
strategy mean = d
automaton grim { node calm plays c { other == d -> angry } node angry plays d }
"""


CALLING = """
actions caller: heads, tails
actions coin: heads, tails
reward caller = if caller == coin then 1 else 0
family every(k in 1..) = if t % k == 0 then tails else heads
"""

# Each player has one, two or three actions, and not always the first few.
GUARDED = """
param scale = 1
param shift = 0
state room: 0..2 = 0
actions a: x when room > 0
actions a: y
actions a: z when room == 2
actions b: u when room != 1
actions b: v, w when room < 2
transition room = if a == y and b == v then room else uniform(0..2)
reward a = shift + scale * ([[5, 0, 2], [1, 4, 8], [3, 7, 6]][a][b] + room)
"""
