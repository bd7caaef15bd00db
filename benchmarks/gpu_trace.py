"""Counts the calls in a trace of the GPU simulator, as means over each kind of NVTX range."""

import argparse
import math
import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

Calls = Counter[tuple[str, str]]  # By kind, such as "launch", "copy" or the bytes on the "bus", and name.


@dataclass
class Range:
    size: int
    host_microseconds: int
    calls: Calls = field(default_factory=Counter)

    def count(self, kind: str) -> int:
        return sum(count for (each, _), count in self.calls.items() if each == kind)


@dataclass
class Trace:
    ranges: dict[str, list[Range]] = field(default_factory=lambda: defaultdict(list))
    ptx: dict[str, str] = field(default_factory=dict)  # The architecture that each kernel ran from.
    contexts: list[int] = field(default_factory=list)
    suspects: list[str] = field(default_factory=list)


def short_name(kernel: str) -> str:
    """A kernel's function, and for LibTorch's generic ones the operation that it was instantiated for."""
    name = re.sub(r"\(anonymous namespace\)::|<?unnamed>::|at::native::|^void |pytorch_flash::|at::cuda::", "", kernel)
    function = re.split(r"[<(]", name)[0]
    rest = re.sub(r"gpu_kernel_impl\w*|index_kernel_impl|gpu_index_kernel", "", name[len(function) :])
    found = re.search(r"\w+_kernel(_cuda|_impl)?\b|\w*Functor\w*|\w+Ops?\b", rest)
    return f"{function}[{found[0]}]" if found and not function.startswith("nmt::") else function


def read(path: Path) -> Trace:
    trace, kernels = Trace(), {}
    open_ranges: list[Range] = []
    last_kernel = ""
    with path.open() as lines:
        # A process that was killed may have left half a line.
        for kind, *fields in (line[:-1].split("\t") for line in lines if line.endswith("\n")):
            if kind == "kernel":
                kernels[fields[0]] = short_name(fields[1])
                trace.ptx[kernels[fields[0]]] = fields[3]
            elif kind == "push":
                open_ranges.append(Range(int(fields[1]), -int(fields[2])))
            elif kind == "pop":
                open_ranges[-1].host_microseconds += int(fields[2])
                trace.ranges[fields[0]].append(inner := open_ranges.pop())
                if open_ranges and inner.count("sync"):
                    open_ranges[-1].calls["waits_in", fields[0]] += inner.count("sync")
            elif kind == "context":
                trace.contexts.append(int(fields[0]))
            elif kind == "suspect":
                trace.suspects.append(" ".join([kernels[fields[0]], *fields[1:]]))
            elif fields:
                last_kernel = kernels[fields[0]] if kind == "launch" else last_kernel
                name = last_kernel if kind in ("launch", "bytes") else fields[0]
                for each in open_ranges:
                    each.calls[kind, name] += int(fields[0]) if kind == "bytes" else 1
                    if kind == "copy" and not name.startswith("D2D"):
                        each.calls["bus", name] += int(fields[1])
                    elif kind == "blas":
                        each.calls["flops", name] += 2 * math.prod(map(int, fields[2:6]))
                    elif (kind, name) == ("event", "wait"):
                        each.calls["stream_wait", fields[1]] += 1
    return trace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--names", action="store_true", help="count each kernel and call")
    parser.add_argument("--suspects", action="store_true", help="list arguments that look like host or freed pointers")
    options = parser.parse_args()
    trace = read(options.trace)
    for name, ranges in trace.ranges.items():
        later = ranges[1:] or ranges  # The first one loads kernels and allocates.
        calls: Calls = sum((each.calls for each in later), Counter())
        size = statistics.mean(each.size for each in later)
        milliseconds = statistics.median(each.host_microseconds for each in later) / 1000
        print(f"{name}: {len(ranges)} ranges, mean size {size:.0f}, median host time {milliseconds:.2f} ms")
        for kind in sorted({kind for kind, _ in calls}):
            print(f"{statistics.mean(each.count(kind) for each in later):10.1f}  {kind}")
            for (each, call), count in calls.most_common() if options.names else []:
                if each == kind:
                    print(f"{count / len(later):16.1f}  {call}")
    if options.suspects:
        print(*trace.suspects, sep="\n")


if __name__ == "__main__":
    main()
