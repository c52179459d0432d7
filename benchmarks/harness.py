"""What the benchmarks share: fresh processes, timing and tables."""

import json
import os
import subprocess
import sys
import time


def in_process(script, *args):
    """Run a script afresh. Return its last line of JSON, with `seconds` and `peak_mb` added."""
    began = time.perf_counter()
    command = [sys.executable, str(script), *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    whole = {"seconds": time.perf_counter() - began, "peak_mb": peak}
    return json.loads(output.splitlines()[-1]) | whole


def timed(function):
    """The seconds that one call takes, and its result."""
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def best_time(function, repeats=5):
    """The shortest of several calls. The function must wait for its own result."""
    return min(timed(function)[0] for _ in range(repeats))


def duration(seconds):
    """A time in its most readable unit."""
    unit, size = next((u for u in [("s", 1), ("ms", 1e-3)] if seconds >= u[1]), ("us", 1e-6))
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def table(headers, rows):
    """Print a Markdown table."""
    for row in (headers, ["---"] * len(headers), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
