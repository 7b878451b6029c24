"""What a user may choose about the Hadoop engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HadoopOptions:
    # hadoop.python: the interpreter on the workers. Empty means this process's, or the archive's bin/python.
    # With an archive, a relative path is inside it.
    python: str = ""
    python_archive: str = ""  # hadoop.python.archive: an archive that YARN unpacks beside each task
    queue: str = ""  # hadoop.queue
    streaming_jar: str = ""  # hadoop.streaming.jar: empty means the one below HADOOP_HOME
    work_folder: str = ""  # hadoop.work.dir: empty means .crawltune in the user's home on HDFS
