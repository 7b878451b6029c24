"""Answers "how long would a round take with more URLs, or on another cluster?"."""

from __future__ import annotations

from crawltune.engines.contract import Resources
from crawltune.errors import BadInputError
from crawltune.model.profile import Profile
from crawltune.model.values import Conf, Json
from crawltune.tuning import forecast, search
from crawltune.tuning.planner import Problem
from crawltune.tuning.whatif import Model

TRUSTED_GROWTH = 2  # beyond this many times the largest profiled input, the answer is an extrapolation


def whatif(profiles: list[Profile], table: int, given: Conf, scale: float, hosts: float, nodes: int | None) -> Json:
    """The last round again, with `scale` times the URLs and table, on `hosts` times the hosts."""
    fetch = forecast.last(profiles, "Fetch")
    profiles = [each for each in profiles if fetch and each["engine"] == fetch["engine"]]
    urls = fetch["details"]["workload"]["records"] * scale if fetch else 0
    workloads = forecast.round_workloads(profiles, urls, float("inf"), table * scale)
    if not fetch or not workloads:
        raise BadInputError("No whole round of this crawl has been profiled. Crawl one, or check metadata.url.")
    measured = Resources(**fetch["details"]["resources"])
    growth = (nodes or measured.nodes) / measured.nodes
    cluster = Resources(
        nodes or measured.nodes, max(1, round(measured.cores * growth)), round(measured.memory_mb * growth)
    )
    model = Model(fetch["engine"], profiles, measured)
    model.move_to(cluster)
    workloads["Fetch"]["hosts"] = [[group[0] * hosts, *group[1:]] for group in workloads["Fetch"]["hosts"]]
    workloads["Parse"]["ahead"] = model.share_ahead(workloads["Fetch"], fetch["conf"] | given)
    jobs = []
    for job, workload in workloads.items():
        last = model.profiles(job)[-1]
        problem = Problem(model, job, workload, last["conf"] | given, given, [])
        tuned, _ = search.explain(problem.space, problem.cost, search.probe(problem.space, problem.cost))
        changes = {name: value for name, value in tuned.items() if value != problem.space.current[name]}
        times = {"predicted_seconds": problem.cost(problem.space.current), "tuned_seconds": problem.cost(tuned)}
        jobs.append({"job": job, "measured_seconds": last["seconds"], **times, "tuned_conf": changes})
    largest = max(each["details"]["workload"]["records"] for each in model.profiles("Fetch"))
    return {
        "engine": model.engine,
        "urls": round(urls),
        "nodes": cluster.nodes,
        "jobs": jobs,
        "extrapolates": _doubts(model.engine, urls / largest, measured, cluster, hosts),
    }


def _doubts(engine: str, growth: float, measured: Resources, cluster: Resources, hosts: float) -> list[str]:
    doubts = []
    if growth > TRUSTED_GROWTH:
        doubts.append(f"the round is {growth:.1f} times the largest recent one")
    if cluster.nodes != measured.nodes:
        doubts.append(f"the profiles come from {measured.nodes} node(s), and the new ones are taken to be alike")
        if engine == "local":
            doubts.append("they also come from the local engine, so Hadoop's seconds for each job are missing")
    if hosts != 1:
        doubts.append("the added hosts are taken to be like the known ones")
    return doubts


def whatif_text(answer: Json) -> str:
    columns = ("measured_seconds", "predicted_seconds", "tuned_seconds")
    total: Json = {"job": "round", "tuned_conf": {}} | {
        name: sum(job[name] for job in answer["jobs"]) for name in columns
    }
    lines = [
        f"A round of {answer['urls']:,} URLs on {answer['nodes']} node(s), {answer['engine']} engine, in seconds:",
        f"{'job':<10}{'last run':>10}{'same conf':>11}{'tuned':>10}",
    ]
    for job in [*answer["jobs"], total]:
        changes = ", ".join(f"{name}={value}" for name, value in job["tuned_conf"].items())
        last, same, tuned = (job[name] for name in columns)
        lines.append(f"{job['job']:<10}{last:>10.2f}{same:>11.2f}{tuned:>10.2f}  {changes}".rstrip())
    if answer["extrapolates"]:
        lines.append(f"This extrapolates: {'; '.join(answer['extrapolates'])}.")
    return "\n".join(lines)
