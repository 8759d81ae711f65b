"""Times pyfastsub beside its peers, each of them in a process of its own on one thread.

A peer is a file in peers/ that hands its tasks to `serve`. A task takes named arrays and returns
a vector, which must agree with ours.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from peers.serve import ABSENT, best_time
from threadpoolctl import threadpool_limits

HERE = Path(__file__).resolve().parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Peer:
    """`adapter` is a file in peers/. Its answer may differ from ours by `rtol`, or be any amount
    higher if it `may_be_worse`. `task` stands in for the race's."""

    name: str
    adapter: str
    rtol: float = 1e-6
    may_be_worse: bool = False
    task: str | None = None


RELEASE = Peer("0.1.0", "release.py", 1e-8)
LMSUBSETS = Peer("lmSubsets", "lmsubsets.R", 1e-8)
ABESS = Peer("abess", "abess.py")


@dataclass
class Bench:
    """Runs the races of one table. Times are the least CPU seconds of as many runs as start within
    `repeat_for` seconds, so a slow one is timed once."""

    timeout: float
    repeat_for: float
    interpreters: dict[str, str]
    only: list[str] | None = None
    absent: set[str] = field(default_factory=set)
    disagreements: int = 0
    failures: int = 0

    @classmethod
    def from_command_line(cls, parser: argparse.ArgumentParser) -> tuple["Bench", Any]:
        """Adds the options that every benchmark has to `parser`, and parses."""
        parser.add_argument("--seed", type=int, default=parser.get_default("seed") or 0)
        parser.add_argument("--timeout", type=float, default=600, help="seconds for a peer's run")
        parser.add_argument("--repeat-for", type=float, default=1, help="seconds to repeat a run")
        parser.add_argument("--only", nargs="*", metavar="PEER")
        parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
        parser.add_argument(
            "--python",
            action="append",
            default=[],
            metavar="PEER=PATH",
            help="run a peer under another interpreter, as 0.1.0 must be",
        )
        options = parser.parse_args()
        sys.stdout.reconfigure(line_buffering=True)
        interpreters = {}
        for name, _, path in (pair.partition("=") for pair in options.python):
            if not (found := shutil.which(path)):
                parser.error(f"--python {name}: there is no interpreter at {path!r}")
            interpreters[name] = os.path.abspath(found)
        absent = set(options.skip) | ({RELEASE.name} - interpreters.keys())
        return cls(options.timeout, options.repeat_for, interpreters, options.only, absent), options

    def time(self, work: Callable[[], Any]) -> tuple[float, Any]:
        """Our seconds on one thread, and the answer."""
        with threadpool_limits(1):
            return best_time(work, budget=self.repeat_for)

    def race(
        self,
        label: str,
        ours: Callable[[], Any],
        peers: Sequence[Peer],
        task: str,
        inputs: Mapping[str, Any],
        answer_of: Callable[[Any], Any] = np.asarray,
    ) -> dict[str, float]:
        """Prints our time and each peer's. Returns how many times slower each was, at least."""
        seconds, fitted = self.time(ours)
        answer = answer_of(fitted)
        print(f"{label:<36}{seconds:10.5f} s")
        ratios = {}
        for peer in peers:
            try:
                result = self.run(peer, task, inputs)
            except subprocess.TimeoutExpired:
                ratios[peer.name] = lead = self.timeout / seconds
                print(f"  {peer.name:<34}stopped after {self.timeout:g} s: over {lead:.0f}x")
                continue
            except subprocess.CalledProcessError as error:
                print(f"  {peer.name:<34}failed with status {error.returncode}")
                self.failures += 1
                continue
            if result is not None:
                ratios[peer.name] = result[0] / seconds
                verdict = self._verdict(np.asarray(answer), result[1], peer)
                print(f"  {peer.name:<34}{result[0]:10.5f} s {ratios[peer.name]:8.2f}x  {verdict}")
        return ratios

    def run(self, peer: Peer, task: str, inputs: Mapping[str, Any]) -> tuple[float, Any] | None:
        """The peer's seconds and answer, or None if it is not installed."""
        adapter = Path("peers", peer.adapter)
        command = [self.interpreters.get(peer.name, sys.executable), "-m", f"peers.{adapter.stem}"]
        if adapter.suffix == ".R":
            command = ["Rscript", str(adapter)]
        is_unwanted = self.only is not None and peer.name not in self.only
        if is_unwanted or peer.name in self.absent or not shutil.which(command[0]):
            self.absent.add(peer.name)
            return None
        with tempfile.TemporaryDirectory() as folder:
            for name, value in inputs.items():
                array = np.asarray(value, dtype=np.float64)
                np.concatenate([[array.ndim], array.shape, array.ravel()]).tofile(
                    Path(folder, name)
                )
            process = subprocess.run(
                [*command, peer.task or task, folder, str(self.repeat_for)],
                cwd=HERE,
                env=os.environ | ONE_THREAD,
                stdout=subprocess.PIPE,
                timeout=self.timeout,
            )
        if process.returncode == ABSENT:
            self.absent.add(peer.name)
            return None
        process.check_returncode()
        seconds, *answer = json.loads(process.stdout.splitlines()[-1])
        return seconds, np.array(answer)

    def finish(self, ratios: Mapping[str, Sequence[float]]) -> None:
        """Prints the geometric mean and the least of each list. Exits if anything went wrong."""
        print()
        for label, values in ratios.items():
            if values:
                print(f"{label}: {geometric_mean(values):.2f}x, at least {min(values):.2f}x")
        print("Peers absent or skipped:", ", ".join(sorted(self.absent)) or "none")
        if self.disagreements or self.failures:
            sys.exit(f"{self.disagreements} answers disagree, and {self.failures} runs failed.")

    def _verdict(self, ours: Any, theirs: Any, peer: Peer) -> str:
        gap = np.max(np.abs(theirs / ours - 1)) if ours.shape == theirs.shape else np.inf
        if gap <= peer.rtol:
            return f"agrees ({gap:.0e})"
        if peer.may_be_worse and gap < np.inf and np.all(theirs >= ours * (1 - peer.rtol)):
            return f"is worse ({gap:.0e})"
        self.disagreements += 1
        return f"DISAGREES ({gap:.0e})"
