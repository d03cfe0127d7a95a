"""Which figures are out of line."""

from collections.abc import Iterator, Mapping

SCALE = 10
_MOST_GROWTH = 2
_MOST_OVERHEAD = 5
_NOISE_MS = 2
_NOTICEABLE_MS = 20

RULES = (
    f"A gap is a time that grows over {_MOST_GROWTH} times as fast as the job, or one that exceeds "
    f"twice the interface's least time, plus {_MOST_OVERHEAD} times Python's, "
    f"plus {_NOTICEABLE_MS} ms."
)

Times = Mapping[str, Mapping[str, tuple[float, float]]]
"""By row and interface: milliseconds at the usual size, and at `SCALE` times that."""


def gaps(times: Times, grows: Mapping[str, bool]) -> Iterator[tuple[str, str, str]]:
    """Each gap's row, interface and kind."""
    for name, row in times.items():
        for way, (usual, large) in row.items():
            least = min(each[way][0] for each in times.values() if way in each)
            job = SCALE if grows[name] else 1
            python = row["Python"][1] if "Python" in row else large
            if large > _MOST_GROWTH * job * usual + _NOISE_MS:
                yield name, way, "grows faster than the job"
            elif large > 2 * least + _MOST_OVERHEAD * python + _NOTICEABLE_MS:
                yield name, way, "much slower than Python"
