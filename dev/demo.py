"""Serves a small web on loopback, crawls it through the real DAG, and prints the result."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from dev.dag_runner import ROOT, run_chain
from dev.web import serve
from dev.web.sites import sample_site

HOME = ROOT / ".demo"
CRAWLTUNE = Path(sys.executable).with_name("crawltune")


def main() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    folder = os.path.relpath(HOME / "sample")
    with serve({"127.0.0.1": sample_site()}) as web:
        print(f"Crawling a sample web at {web.url()} through the Airflow DAG crawl_round.")
        print("Setting up Airflow takes about half a minute.", flush=True)
        conf = {"crawl_id": "sample", "seeds": [web.url()], "delay": 0.1}
        for depth, run in enumerate(run_chain(HOME / "airflow", conf, env={"CRAWLTUNE_ROOT": str(HOME)}), 1):
            print(f"  depth {depth}: DAG run {run['state']}; {len(web.log)} requests so far", flush=True)
            if run["state"] != "success":
                sys.exit(f"The demo failed; see {HOME / 'airflow' / 'runs.log'}")
    export = subprocess.check_output([CRAWLTUNE, "export", "--dir", folder])
    print(f"\n{'status':<11}{'score':>6}  {'path':<36}title, or what happened")
    for page in sorted(map(json.loads, export.splitlines()), key=lambda page: -page["score"]):
        note = page["title"] or page["error"] or f"to {page['redirect_to']}"
        print(f"{page['status']:<11}{page['score']:>6.3f}  {'/' + page['url'].split('/', 3)[3]:<36}{note}")
    print(flush=True)
    subprocess.run([CRAWLTUNE, "status", "--dir", folder], check=True)
    command = os.path.relpath(CRAWLTUNE)
    print(
        f"\nNext: {command} export --dir {folder}\n  or: {command} crawl https://YOUR-SITE/ --dir crawls/mine --depth 2"
    )


if __name__ == "__main__":
    main()
