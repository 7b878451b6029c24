"""Which cluster is meant: how many nodes it has, and which of Hadoop's options."""

import json
from dataclasses import asdict, dataclass

from layout import STATE

# Every node has the same address, so each takes the ports of the one before, plus this.
PORT_STEP = 100
MOST_NODES = 5


@dataclass(frozen=True)
class Shape:
    nodes: int = 1
    ha: bool = False
    httpfs: bool = False
    secure: bool = False

    def __str__(self) -> str:
        """As `make hadoop-up` takes it."""
        return " ".join([f"NODES={self.nodes}", *(f"{name.upper()}=1" for name in self.options)])

    @property
    def options(self) -> list[str]:
        return [name for name in ("ha", "httpfs", "secure") if getattr(self, name)]

    @property
    def data_name(self) -> str:
        """One shape cannot start on the data of another, except that HttpFS has none of its own."""
        parts = [f"{self.nodes}-nodes"] * (self.nodes > 1) + [name for name in self.options if name != "httpfs"]
        return "-".join(["data", *parts])

    @property
    def namenodes(self) -> tuple[int, ...]:
        return (1, 2) if self.ha else (1,)

    def record(self) -> None:
        (STATE / "shape.json").write_text(json.dumps(asdict(self)), encoding="utf-8")


def last_started() -> Shape:
    try:
        return Shape(**json.loads((STATE / "shape.json").read_text(encoding="utf-8")))
    except FileNotFoundError:
        return Shape()


def port_on(node: int, port: int) -> int:
    return port + (node - 1) * PORT_STEP


def suffix(node: int) -> str:
    """For the names of a node's daemons and folders."""
    return str(node) if node > 1 else ""
