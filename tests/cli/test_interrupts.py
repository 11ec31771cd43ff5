"""Ctrl-C ends a command and leaves no half-written file."""

import signal
import subprocess
import sys

import pytest

_STUCK = """
import os, signal, sys, time
from gamelang.cli.main import group, main
from gamelang.support import files

def swallow():
    while True:
        try:
            print(flush=True)
            time.sleep(60)
        except KeyboardInterrupt:
            pass

def disguise():
    try:
        print(flush=True)
        time.sleep(60)
    except KeyboardInterrupt:
        raise ImportError from None

def work():
    with files.atomic_write("out.csv") as temporary:
        temporary.write_text("half")
        globals()[sys.argv[1]]()

group.get_command = lambda context, name: __import__("click").Command(name, callback=work)
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("library", ["swallow", "disguise"])
def test_ctrl_c_ends_the_command_whatever_a_library_makes_of_it(tmp_path, library):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _STUCK, library], cwd=tmp_path, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert (process.wait(50), process.stderr.read()) == (130, b"interrupted\n")
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())
