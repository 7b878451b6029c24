"""The engine that runs jobs on YARN, through Hadoop Streaming."""

from crawltune.engines.hadoop.engine import HadoopEngine
from crawltune.engines.hadoop.options import HadoopOptions

__all__ = ["HadoopEngine", "HadoopOptions"]
