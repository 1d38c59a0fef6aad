"""What a shared server costs, and how fairly it shares."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil

from bench import measure, report, runaways
from bench.contenders import Engine
from bench.servers import ENDLESS, Commands, Served, Server, wait_for
from bench.session import CORES, Session, timed
from bench.suite_loader import MB, imagenet

# Images taken before timing starts. They use up the CPU that a tenant saves while it starts.
WARM = 1500


def _cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])


def _cores(processes: Iterable[psutil.Process], seconds: float) -> list[float]:
    """Returns how many cores each process keeps busy over the next seconds."""
    start, before = time.perf_counter(), [(p, _cpu(p)) for p in processes]
    time.sleep(seconds)
    return [(_cpu(p) - cpu) / (time.perf_counter() - start) for p, cpu in before]


def local(session: Session) -> Iterator[str]:
    """One local tenant"""
    engine = imagenet(session)
    results = session.race(
        {"Through the server": timed(Served(engine), WARM), "Embedded": timed(engine, WARM)}
    )
    kept = report.ratios(*results.values())
    yield report.targets([report.at_least("ImageNet recipe, served against embedded", kept, 0.9)])
    yield report.speeds(results)


def weights(session: Session) -> Iterator[str]:
    """Weights"""
    # The lighter a tenant, the more pipelines it opens.
    weight, pipelines = {"a": 1, "b": 2, "c": 4}, {"a": 6, "b": 3, "c": 1}
    with ExitStack() as stack:
        server = Server(stack, session.data.folder, weight)
        for tenant, count in pipelines.items():
            for seed in range(count):
                server.run(tenant, imagenet(session).document(), *ENDLESS, "--seed", seed)
        for tenant, count in pipelines.items():
            server.await_batches(tenant, count)
        processes = [*map(server.process_of, weight), psutil.Process(server.process.pid)]
        rounds, idle = [], []
        for _ in range(session.rounds):
            psutil.cpu_times_percent()
            rounds.append(_cores(processes, session.seconds))
            idle.append(psutil.cpu_times_percent().idle)
        method = server.status("a")["method"]
    rows = []
    for i, tenant in enumerate(weight):
        due = weight[tenant] / sum(weight.values())
        errors = [100 * abs(cores[i] / sum(cores[:-1]) / due - 1) for cores in rounds]
        case = f"Weight {weight[tenant]}, {pipelines[tenant]} open: CPU off its share by"
        rows.append(report.at_most(case, errors, 10, "%"))
    yield report.targets(rows)
    own = report.spread([100 * cores[-1] for cores in rounds], ".1f", "%")
    yield (
        f"Shares were kept by: {method}. The server itself took {own} of a core,"
        f" and the machine idled {report.spread(idle, '.1f', '%')} of the time."
    )


def _runaway(
    engine: Engine, modules: Iterable[Path], tenant: str = "neighbour"
) -> Callable[[Server], None]:
    """Opens a pipeline for each module, whose one call of a Wasm step would take years."""

    def start(server: Server) -> None:
        for module in modules:
            document = json.loads(engine.document())
            document["plugins"] = {"loop": {"path": str(module), "limits": {"time": "1h"}}}
            document["steps"] = ["image.decode", {"loop.solarize": {"times": 2**31 - 1}}]
            server.run(tenant, json.dumps(document))
        wait_for(lambda: server.tenant(tenant)["running"], "the neighbour has a process")
        wait_for(lambda: _cpu(server.process_of(tenant)) > 0.5, "the neighbour is busy")

    return start


def _cpu_beside(engine: Engine, neighbour: Callable[[Server], None], seconds: float) -> float:
    with ExitStack() as stack:
        server = Server(stack, engine.folder, {"trainer": 1, "neighbour": 1})
        server.run("trainer", engine.document(), *ENDLESS)
        server.await_batches("trainer", 1)
        neighbour(server)
        time.sleep(1)
        return _cores([server.process_of("trainer")], seconds)[0]


def runaway(session: Session) -> Iterator[str]:
    """Beside a runaway neighbour"""
    engine, module = imagenet(session), runaways.guest()
    # Compiling goes at about 2 MB a second, and must outlast the run.
    size = min(round(4 * session.seconds), 50)
    large = [runaways.slow_to_compile(module, size + i) for i in range(4)]
    neighbours = {
        "Beside 4 pipelines in endless Wasm loops": _runaway(engine, [module] * 4),
        "Beside 4 long compilations": _runaway(engine, large),
    }
    contenders = {name: timed(Served(engine, start), WARM) for name, start in neighbours.items()}
    results = session.race({"Alone": timed(Served(engine), WARM), **contenders})
    rows = []
    for name, start in neighbours.items():
        cpu = _cpu_beside(engine, start, session.seconds) / (CORES / 2)
        speeds = [2 * ratio for ratio in report.ratios(results[name], results["Alone"])]
        rows.append(report.at_least(f"{name}: CPU against half the machine", [cpu], 0.9))
        rows.append(report.at_least(f"{name}: speed against half of that alone", speeds, 0.9))
    yield report.targets(rows)
    yield report.speeds(results)


def _time_to_fail(engine: Engine, module: Path, limit: float) -> float:
    """Returns how many time limits a job lasts if none of its samples ever ends."""
    document = json.loads(engine.document())
    document["plugins"] = {"loop": {"path": str(module), "limits": {"time": limit}}}
    document["steps"] = ["image.decode", {"loop.solarize": {"times": 2**31 - 1}}, {"batch": 32}]
    with ExitStack() as stack:
        server = Server(stack, engine.folder, {"trainer": 1})
        start = time.perf_counter()
        if server.run("trainer", json.dumps(document), *ENDLESS).wait() != 1:
            raise SystemExit("error: the endless job did not fail")
        return (time.perf_counter() - start) / limit


def sibling(session: Session) -> Iterator[str]:
    """Beside a runaway job of the same tenant"""
    engine, module = imagenet(session), runaways.guest()
    beside = Served(engine, _runaway(engine, [module], "trainer"), "trainer")
    results = session.race(
        {"Beside an endless Wasm loop": timed(beside, WARM), "Alone": timed(Served(engine), WARM)}
    )
    kept, limits = report.ratios(*results.values()), [_time_to_fail(engine, module, 2)]
    yield report.targets(
        [
            report.at_least("A healthy job's speed against that alone", kept, 0.45),
            report.at_most("An endless job's life against its time limit of 2 s", limits, 3),
        ]
    )
    yield report.speeds(results)


def fifty(session: Session) -> Iterator[str]:
    """Fifty tenants"""
    tenants = {f"tenant{i}": 1 for i in range(50)}
    document = replace(imagenet(session), batch_size=16).document()
    with ExitStack() as stack:
        server = Server(stack, session.data.folder, tenants)
        clients = [server.run(tenant, document, *ENDLESS) for tenant in tenants]
        for tenant in tenants:
            server.await_batches(tenant, 1)
        at_once = sum(len(server.running(tenant)) for tenant in tenants)
        for client in clients:
            client.kill()
        wait_for(lambda: not any(map(server.running, tenants)), "all jobs are released")
        time.sleep(5)
        processes = [server.process_of(tenant) for tenant in tenants]
        own, *theirs = _cores([psutil.Process(server.process.pid), *processes], 2 * session.seconds)
        memory = [process.memory_full_info() for process in processes]
    rss, pss = [m.rss / MB for m in memory], [m.pss / MB for m in memory]
    yield report.targets(
        [
            [
                "Tenants with a job running at once",
                str(at_once),
                "50",
                report.verdict(at_once == 50),
            ],
            report.at_most("Memory (PSS) of the largest, once idle", [max(pss)], 40, " MB"),
        ]
    )
    yield (
        f"With the program's own pages, which all share, counted in full for each (RSS), a tenant"
        f" holds {report.spread(rss, '.1f', ' MB')}."
        f" Idle, the server takes {own:.1%} of a core, and all the tenants {sum(theirs):.1%}."
    )


def _sweep_cpu(engine: Engine, epochs: int, shared: bool) -> float:
    """Returns the CPU seconds of four jobs at once, with those of any server and its start."""
    before = measure.tree_cpu_seconds()
    with ExitStack() as stack:
        flags = [("--epochs", epochs, "--seed", seed) for seed in range(4)]
        if shared:
            server = Server(stack, engine.folder, {"sweep": 1})
            jobs = [server.run("sweep", engine.document(), *f) for f in flags]
        else:
            jobs = [Commands(stack).run(engine.document(), *f) for f in flags]
        if any(job.wait() for job in jobs):
            raise SystemExit("error: a job failed; its message is above")
        return measure.tree_cpu_seconds() - before


def sweep(session: Session) -> Iterator[str]:
    """Four ImageNet jobs with different seeds"""
    plain = imagenet(session)
    cached = replace(plain, cache=True)
    once, thrice = (_sweep_cpu(cached, epochs, shared=True) for epochs in (1, 3))
    seconds = {
        "1 epoch": (once, _sweep_cpu(cached, 1, shared=False)),
        "3 epochs, four caches": (thrice, _sweep_cpu(cached, 3, shared=False)),
        "3 epochs, no cache": (thrice, _sweep_cpu(plain, 3, shared=False)),
    }
    yield report.targets(
        report.at_most(f"CPU against separate runs: {case}", [ours / theirs], 0.5)
        for case, (ours, theirs) in seconds.items()
    )
    yield report.table(
        ["CPU seconds of one round", "On one server, with one cache", "Separate runs"],
        ([case, *(f"{cpu:.1f}" for cpu in pair)] for case, pair in seconds.items()),
    )


CASES = [local, weights, runaway, sibling, fifty, sweep]
UNTIMED = [fifty, sweep]
