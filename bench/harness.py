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
    """`adapter` is a file in peers/. Its answer may differ from ours by `rtol`."""

    name: str
    adapter: str
    rtol: float = 1e-6


@dataclass
class Bench:
    """Runs the races of one table. Times are the least CPU seconds of several runs."""

    timeout: float
    interpreters: dict[str, str]
    absent: set[str] = field(default_factory=set)
    disagreements: int = 0

    @classmethod
    def from_command_line(cls, parser: argparse.ArgumentParser) -> tuple["Bench", Any]:
        """Adds the options that every benchmark has to `parser`, and parses."""
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--timeout", type=float, default=600, help="seconds for a peer's run")
        parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
        parser.add_argument(
            "--python",
            action="append",
            default=[],
            metavar="PEER=PATH",
            help="run a peer under another interpreter",
        )
        options = parser.parse_args()
        interpreters = dict(pair.split("=", 1) for pair in options.python)
        return cls(options.timeout, interpreters, set(options.skip)), options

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
        with threadpool_limits(1):
            seconds, fitted = best_time(ours)
        answer = answer_of(fitted)
        print(f"{label:<36}{seconds:10.5f} s", flush=True)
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
                continue
            if result is not None:
                ratios[peer.name] = result[0] / seconds
                verdict = self._verdict(np.asarray(answer), result[1], peer.rtol)
                print(f"  {peer.name:<34}{result[0]:10.5f} s {ratios[peer.name]:8.1f}x  {verdict}")
        return ratios

    def run(self, peer: Peer, task: str, inputs: Mapping[str, Any]) -> tuple[float, Any] | None:
        """The peer's seconds and answer, or None if it is not installed."""
        adapter = Path("peers", peer.adapter)
        command = [self.interpreters.get(peer.name, sys.executable), "-m", f"peers.{adapter.stem}"]
        if adapter.suffix == ".R":
            command = ["Rscript", str(adapter)]
        if peer.name in self.absent or not shutil.which(command[0]):
            self.absent.add(peer.name)
            return None
        with tempfile.TemporaryDirectory() as folder:
            for name, value in inputs.items():
                array = np.asarray(value, dtype=np.float64)
                np.concatenate([[array.ndim], array.shape, array.ravel()]).tofile(
                    Path(folder, name)
                )
            process = subprocess.run(
                [*command, task, folder],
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
        """Prints the geometric mean and the least of each list, and exits."""
        print()
        for label, values in ratios.items():
            if values:
                print(f"{label}: {geometric_mean(values):.1f}x, at least {min(values):.1f}x")
        print("Peers absent or skipped:", ", ".join(sorted(self.absent)) or "none")
        sys.exit(f"{self.disagreements} answers disagree." if self.disagreements else 0)

    def _verdict(self, ours: Any, theirs: Any, rtol: float) -> str:
        gap = np.max(np.abs(theirs / ours - 1)) if ours.shape == theirs.shape else np.inf
        self.disagreements += not gap <= rtol
        return f"{'agrees' if gap <= rtol else 'DISAGREES'} ({gap:.0e})"
