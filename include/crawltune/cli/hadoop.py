"""The command that prepares a Hadoop cluster's workers."""

import click

from crawltune.storage.fs import open_files


@click.command("hadoop-archive")
@click.argument("url")
@click.option(
    "--extra", "extras", multiple=True, type=click.Choice(["render", "s3"]), help="Also pack that extra's libraries."
)
def hadoop_archive(url: str, extras: tuple[str, ...]) -> None:
    """Pack Python and crawltune into the HDFS folder URL.

    Prints the value for hadoop.python.archive. An equal archive that is already there is not uploaded again.
    """
    from crawltune.engines.hadoop.archive import build_and_upload

    click.echo(build_and_upload(open_files(url), lambda line: click.echo(line, err=True), extras))
