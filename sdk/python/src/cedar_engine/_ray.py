"""Keeps as many workers on a Ray cluster as an engine asks for.

An actor that Ray cannot place yet is demand that its autoscaler acts on. That adds up over loaders
and ends with its owner. ``request_resources`` would do neither: it is one lasting hint for the
whole cluster, which each caller overwrites.
"""

from __future__ import annotations

import collections
import dataclasses
import math
import secrets
import threading
import time
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeLabelSchedulingStrategy, NotIn

from ._connection import log
from ._engine import Engine
from ._placement import Placement
from ._ray_actor import CedarWorker
from .errors import EngineError, PipelineError

_TICK_SECONDS = 0.25
_ASK_SECONDS = 1.0  # how often an actor is asked for its address, which a restart changes
# A dip in demand releases nothing until it has lasted as long as a worker takes to get back.
_SHORTEST_HOLD_SECONDS, _LONGEST_HOLD_SECONDS = 3.0, 60.0
_DRAIN_SECONDS = 2.5  # for a released worker to finish its tasks
_LONGEST_PAUSE_SECONDS = 300.0


@dataclasses.dataclass(eq=False)
class _Actor:
    handle: Any
    created: float
    asked: float = -math.inf
    answer: Any = None  # the call for its address that is under way
    address: str | None = None


class RayWorkers:
    """One loader's actors, and the thread that adds and releases them."""

    def __init__(self, engine: Engine, placement: Placement) -> None:
        _connect()
        keys, token = engine.call("make_keys"), secrets.token_urlsafe(32)
        self.remote = {
            "token": token,
            "ca": keys["certificate"],
            "server_name": keys["server_name"],
            "only": bool(placement.remote_only),
        }
        """How the engine reaches the workers: an argument of its ``open``."""
        self._secrets = {
            "CEDAR_WORKER_TOKEN": token,
            "CEDAR_TLS_CERT": keys["certificate"],
            "CEDAR_TLS_KEY": keys["key"],
        }
        self._engine, self._most = engine, placement.most_workers
        self._options = {**_default_options(), **(placement.worker_options or {})}
        try:
            self._class = ray.remote(CedarWorker).options(**self._options)
        except (TypeError, ValueError) as error:
            raise PipelineError(f"worker_options are those of a Ray actor: {error}") from None
        self._actors: list[_Actor] = []
        self._draining: collections.deque[tuple[float, _Actor]] = collections.deque()
        self._listed: list[str] = []
        self._demand: collections.deque[tuple[float, int]] = collections.deque()
        self._hold = _SHORTEST_HOLD_SECONDS
        self._pause, self._paused_until = 1.0, 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cedar-engine-ray", daemon=True)

    def start(self) -> None:
        """Starts to follow the demand of the engine, whose pipeline must be open."""
        self._thread.start()

    def close(self) -> None:
        """Closes the engine, which the thread may be waiting for, and releases all actors."""
        self._stopping.set()
        self._engine.close()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(10)

    def counts(self) -> dict[str, int]:
        """Returns how many actors are held, and how many of those have not started yet."""
        actors = list(self._actors)
        return {"actors": len(actors), "actors_pending": sum(not a.address for a in actors)}

    def _run(self) -> None:
        try:
            # Any other call of Ray after its shutdown would start a new cluster.
            while not self._stopping.wait(_TICK_SECONDS) and ray.is_initialized():
                self._step()
        except Exception as error:
            if not self._engine.closed:
                log.warning("giving up the workers on Ray, so all work is local: %s", error)
        finally:
            self._kill([*self._actors, *(actor for _, actor in self._draining)])
            self._actors = []

    def _step(self) -> None:
        self._collect_addresses()
        target = self._target(self._engine.call("stats")["stats"]["workers_wanted"])
        now = time.monotonic()
        while self._draining and self._draining[0][0] <= now:
            self._kill([self._draining.popleft()[1]])
        room = min(target, self._most - len(self._draining))
        while len(self._actors) < room and now >= self._paused_until:
            cpus, memory = self._options["num_cpus"], self._options.get("memory")
            handle = self._class.remote(self._secrets, cpus, memory)
            self._actors.append(_Actor(handle, now))
        # Those that have not started go first, then the newest, whose caches hold least.
        ranked = sorted(self._actors, key=lambda actor: actor.address is None)
        self._actors = ranked[:target]
        self._draining.extend((now + _DRAIN_SECONDS, actor) for actor in ranked[target:])
        addresses = [actor.address for actor in self._actors if actor.address]
        if addresses != self._listed:
            self._engine.call("set_remote", addresses=addresses)
            self._listed = addresses
        for actor in self._actors:
            if actor.answer is None and now >= actor.asked + _ASK_SECONDS:
                actor.asked, actor.answer = now, actor.handle.address.remote()

    def _target(self, wanted: int) -> int:
        now = time.monotonic()
        self._demand.append((now, min(wanted, self._most)))
        while self._demand[0][0] < now - self._hold:
            self._demand.popleft()
        return max(count for _, count in self._demand)

    def _collect_addresses(self) -> None:
        waiting = {actor.answer: actor for actor in self._actors if actor.answer is not None}
        if not waiting:
            return
        for answer in ray.wait(list(waiting), num_returns=len(waiting), timeout=0)[0]:
            actor = waiting[answer]
            actor.answer = None
            try:
                self._arrived(actor, ray.get(answer))
            except ray.exceptions.ActorUnavailableError:
                pass  # Ray is restarting it.
            except ray.exceptions.RayError as error:
                self._replace(actor, error)

    def _arrived(self, actor: _Actor, address: str) -> None:
        if actor.address is None:
            took = time.monotonic() - actor.created
            self._hold = min(max(took, _SHORTEST_HOLD_SECONDS), _LONGEST_HOLD_SECONDS)
            self._pause = 1.0
        actor.address = address

    def _replace(self, actor: _Actor, error: Exception) -> None:
        """Drops an actor that Ray will not restart. The pause grows while new ones fail too."""
        self._actors.remove(actor)
        self._kill([actor])
        if time.monotonic() >= self._paused_until:
            log.warning("lost a worker on Ray; asking for another in %g s: %s", self._pause, error)
            self._paused_until = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    @staticmethod
    def _kill(actors: list[_Actor]) -> None:
        for actor in actors:
            if ray.is_initialized():
                ray.kill(actor.handle)


def _connect() -> None:
    if ray.is_initialized():
        return
    try:
        ray.init(address="auto")
    except ConnectionError as error:
        raise EngineError(
            "found no Ray cluster: call ray.init() before loader(), or set RAY_ADDRESS"
        ) from error


def _default_options() -> dict[str, Any]:
    # The trainer's own cores are in use already. Naming a strategy also keeps the actors out of the
    # placement group of a Ray Train job, which has no room for them.
    elsewhere = {"ray.io/node-id": NotIn(ray.get_runtime_context().get_node_id())}
    return {
        "num_cpus": 1,
        "max_restarts": -1,
        "scheduling_strategy": NodeLabelSchedulingStrategy(hard={}, soft=elsewhere),
    }
