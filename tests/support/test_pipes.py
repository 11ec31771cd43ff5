"""A child's pipes carry its messages, and nothing else."""

import subprocess
import sys

from gamelang.support import pipes

_CHILD = """
import os, sys
from gamelang.support import pipes

incoming, outgoing = pipes.take_standard_streams()
print("a library read", os.read(0, 100), flush=True)
outgoing.write(incoming.read().upper())
outgoing.flush()
"""


def test_libraries_can_reach_neither_pipe():
    with subprocess.Popen([sys.executable, "-c", _CHILD], stderr=subprocess.PIPE, **pipes.child_options()) as child:
        answer, noise = child.communicate(b"one\r\n\x1atwo\n")
    assert answer == b"ONE\r\n\x1aTWO\n"
    assert noise.strip() == b"a library read b''"
