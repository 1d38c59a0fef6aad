"""The pipeline builder."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from . import _requests
from ._advice import TF_DATA_METHODS, refuses_dataloader_arguments
from ._document import PYTHON_SETTINGS, VERSION, Document, read, write
from ._placement import Placement
from ._platform import require_engine
from ._step import TABLE, CallKind, PathLike, Step, StepLike, any_order, as_step, new_step, plain
from ._stream_methods import StreamMethods

if TYPE_CHECKING:
    from ._loader import Loader
    from .callables.hosting import Mode


@dataclasses.dataclass(frozen=True, repr=False)
class Pipeline(StreamMethods):
    """A source and the steps that its samples go through.

    Start one with a source, such as ``ce.image_folder``, or with ``ce.load``. A pipeline never
    changes: each method returns a new one.
    """

    _source: Step
    _steps: tuple[Step, ...]
    _settings: Mapping[str, Any]  # the document's other keys
    _directory: str
    # The file that this was loaded from, until a method changes it. Errors then name its lines.
    _file: Document | None = dataclasses.field(default=None, compare=False)
    # That file's lock file, which goes on pinning its plugins after a change.
    _lock: str = dataclasses.field(default="", compare=False)

    def map(
        self,
        *steps: StepLike,
        field: str | None = None,
        id: str | None = None,
        deterministic: bool = False,
        keeps_boxes: bool = False,
    ) -> Pipeline:
        """Applies operators or Python callables to each sample, or after ``batch`` to each batch.

        A callable takes the sample as a dict and returns the new one. With ``field`` it takes and
        returns that field alone. ``deterministic`` promises that the callables draw no random
        numbers, which lets the engine cache their results. ``keeps_boxes`` promises that
        boxes and keypoints still fit when a step changes the image's size, as after padding at the
        right and bottom.

        A transform of torchvision or albumentations is applied as by ``ce.from_torchvision`` or
        ``ce.from_albumentations``.
        """
        return self._apply("map", steps, field, id, deterministic, keeps_boxes)

    def filter(
        self,
        *steps: StepLike,
        field: str | None = None,
        id: str | None = None,
        deterministic: bool = False,
        **conditions: Any,
    ) -> Pipeline:
        """Keeps the samples that each operator or callable accepts. Arguments are as in ``map``.

        In place of steps it takes the conditions of ``ce.filter``: ``field="lang", equals="en"``.
        """
        if steps and conditions:
            raise TypeError(f"filter() takes either steps or {', '.join(conditions)}=, not both")
        if conditions or (field is not None and not steps):
            steps = (new_step("filter", conditions),)
        return self._apply("filter", steps, field, id, deterministic)

    def flat_map(
        self,
        *steps: StepLike,
        field: str | None = None,
        id: str | None = None,
        deterministic: bool = False,
        keeps_boxes: bool = False,
    ) -> Pipeline:
        """Turns each sample into any number of samples. Arguments are as in ``map``."""
        return self._apply("flat_map", steps, field, id, deterministic, keeps_boxes)

    def any_order(self, *steps: StepLike) -> Pipeline:
        """Adds steps that the optimizer may permute. See ``ce.any_order``."""
        return self._then(any_order(*steps))

    def on_error(
        self, policy: Literal["fail", "skip"], *, max_fraction: float | None = None
    ) -> Pipeline:
        """Says whether a bad sample fails the run, or is skipped up to a share of the samples."""
        if (policy == "skip") != (max_fraction is not None):
            raise ValueError('write on_error("fail") or on_error("skip", max_fraction=0.001)')
        skip = {"skip": {"max_fraction": plain(max_fraction, "max_fraction")}}
        return self._with(on_error=skip if policy == "skip" else policy)

    def tuning(
        self,
        *,
        workers: int | None = None,
        memory: int | str | None = None,
        cache: Mapping[str, Any] | None = None,
    ) -> Pipeline:
        """Overrides automatic settings. None of them changes a batch.

        Sizes are bytes, or text such as ``"4GiB"``. ``cache`` has the keys of ``tuning.cache``.
        """
        given = {"workers": workers, "memory": memory, "cache": cache}
        chosen = {name: plain(value, name) for name, value in given.items() if value is not None}
        return self._with(tuning={**(self._settings.get("tuning") or {}), **chosen})

    def with_seed(self, seed: int) -> Pipeline:
        """Sets the seed of the shuffle and of every random step."""
        return self._with(seed=plain(seed, "seed"))

    def with_lanes(self, lanes: int) -> Pipeline:
        """Sets how many streams the steps that change counts run in."""
        return self._with(lanes=plain(lanes, "lanes"))

    def with_python(self, **settings: Any) -> Pipeline:
        """Sets keys of the plugin that runs this pipeline's callables and ``from_dataset``.

        They are ``timeout``, ``start_timeout``, ``processes``, ``threads``, ``env`` and ``assets``.
        """
        earlier = self._settings.get(PYTHON_SETTINGS, {})
        return self._with(**{PYTHON_SETTINGS: {**earlier, **settings}})

    def to_yaml(self) -> str:
        """Returns the pipeline document. Relative paths stay as they were written."""
        return self._write("saved").text

    def explain(
        self,
        *,
        analyze: bool = False,
        format: Literal["text", "json", "graphviz"] = "text",
        workers: int | None = None,
        optimize: str | Sequence[str] | None = None,
        remote: str | Sequence[str] | None = None,
        server: str | None = None,
    ) -> str:
        """Returns the plan that the engine picks. ``analyze`` runs it and adds measured costs.

        The other arguments are as in ``loader``.
        """
        options = _requests.options(workers=workers, optimize=optimize)
        placement = Placement(server, remote)
        with _requests.opened(self._document_for(options, placement), options, placement) as engine:
            return _requests.explain(engine, analyze, format)

    def preview(
        self,
        *,
        key: str | None = None,
        epoch: int = 0,
        count: int = 4,
        out: PathLike | None = None,
        server: str | None = None,
    ) -> str:
        """Describes samples after each step. ``out`` names a PNG file for a contact sheet too."""
        placement = Placement(server)
        with _requests.opened(self._document_for({}, placement), {}, placement) as engine:
            return _requests.preview(engine, key, epoch, count, out)

    @refuses_dataloader_arguments
    def loader(
        self,
        format: Literal["numpy", "torch", "jax"] = "numpy",
        *,
        fields: Sequence[str] | None = None,
        device: Any = None,
        workers: int | None = None,
        optimize: str | Sequence[str] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        steps_per_epoch: int | None = None,
        even: bool = True,
        epochs: int | None = None,
        plan: PathLike | None = None,
        pin_memory: bool = False,
        locked: bool = False,
        offline: bool = False,
        server: str | None = None,
        remote: str | Sequence[str] | None = None,
        remote_only: bool = False,
        cluster: Literal["ray"] | None = None,
        max_workers: int | None = None,
        worker_options: Mapping[str, Any] | None = None,
    ) -> Loader:
        """Starts an engine for this pipeline, and returns the loader of its batches.

        Args:
            format: The type of a batch's arrays.
            fields: Gives each batch as a tuple of these fields. Unless "valid" is among them, the
                repeats that pad a batch are left out.
            device: Gives torch tensors on this device, to which they are copied ahead.
            workers: How many samples are worked on at once. The default suits the machine. With 0,
                Python steps and datasets run in this process, where a debugger can stop them.
            optimize: "all", "none", or some of reorder, fuse, columns, index, cache, offload and
                prefetch.
            rank: This process's rank. The default is that of torch.distributed or jax.distributed,
                else ``$RANK``, as each pass starts.
            world_size: The number of ranks, found likewise. 1 reads everything.
            steps_per_epoch: Cuts an endless stream into epochs of this many batches.
            even: False makes one exact pass, in which ranks may get different numbers of batches.
            epochs: The number of epochs, if known. Nothing is prefetched past the last.
            plan: A file that ``cedar-engine explain --save`` wrote.
            pin_memory: Gives torch tensors in page-locked memory, at the cost of a copy.
            locked: Refuses a plugin from a registry that no lock file or digest pins.
            offline: Refuses to contact a registry's server.
            server: Runs on the ``cedar-engine serve`` at this address, with ``$CEDAR_TOKEN``.
            remote: The addresses of ``cedar-engine worker`` processes to share the work with.
            remote_only: Keeps this machine's cores free for as long as any worker is usable.
            cluster: "ray" starts and releases workers on Ray, as the trainer's demand changes.
            max_workers: The most workers that this loader holds on the cluster. The default is 8.
            worker_options: Ray's options for each worker's actor, such as ``{"num_cpus": 4}``.
        """
        from ._delivery import Form  # NumPy is slow to import, and a builder does without.
        from ._loader import Loader

        options = _requests.options(
            workers=workers,
            optimize=optimize,
            steps_per_epoch=steps_per_epoch,
            uneven=not even,
            epochs=epochs,
            plan=plan,
        )
        placement = Placement(server, remote, remote_only, cluster, max_workers, worker_options)
        document = self._document_for(options, placement, locked=locked, offline=offline)
        form = Form(format, pin_memory, fields, device)
        return Loader(document, options, form, rank, world_size, placement)

    def __repr__(self) -> str:
        return f"<Pipeline {' | '.join(repr(step) for step in (self._source, *self._steps))}>"

    def __getitem__(self, index: object) -> NoReturn:
        # Python's iteration ends up here too.
        raise TypeError("a pipeline only describes batches: iterate over pipeline.loader()")

    def __len__(self) -> NoReturn:
        # torch's DataLoader and the trainers of other libraries ask for this first.
        raise TypeError(
            "a pipeline only describes batches and has no len(): iterate over pipeline.loader(), "
            "or give it to cedar_engine.huggingface.Trainer or cedar_engine.trl.SFTTrainer"
        )

    def __bool__(self) -> bool:
        return True

    if not TYPE_CHECKING:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> Any:
            if advice := TF_DATA_METHODS.get(name):
                raise AttributeError(f"unlike tf.data, a pipeline has no {name}: {advice}")
            return object.__getattribute__(self, name)

    def _apply(
        self,
        kind: CallKind,
        steps: Sequence[StepLike],
        field: str | None,
        id: str | None,
        deterministic: bool,
        keeps_boxes: bool = False,
    ) -> Pipeline:
        if id is not None and len(steps) != 1:
            raise ValueError(f"id= names one step, and this {kind}() has {len(steps)}")
        made = [as_step(step, kind, deterministic) for step in steps]
        if field is not None or id is not None:
            made = [step.options(id=id, field=step.field or field) for step in made]
        if keeps_boxes:
            made = [step.options(keeps_boxes=True) for step in made]
        return self._then(*made)

    def _then(self, *steps: Step) -> Pipeline:
        return dataclasses.replace(self, _steps=self._steps + steps, _file=None)

    def _with(self, **settings: Any) -> Pipeline:
        return dataclasses.replace(self, _settings={**self._settings, **settings}, _file=None)

    def _write(self, mode: Mode) -> Document:
        return write(self._source, self._steps, self._settings, self._directory, mode)

    def _document_for(
        self, options: Mapping[str, Any], placement: Placement, **pinning: bool
    ) -> Document:
        require_engine()
        mode: Mode = "in_process" if options.get("interactive") else "workers"
        if mode == "in_process":
            placement.refuse_other_machines("workers=0 runs Python steps in this process")
        if self._source.op == TABLE:
            placement.refuse_other_machines(
                "the rows of from_table() are in this process. Save them as Parquet"
            )
        document = self._file or self._write(mode)
        return dataclasses.replace(document, pinning={"lock": self._lock, **pinning})


def from_source(source: Step, seed: int | None) -> Pipeline:
    """Starts a pipeline, whose relative paths start at the working directory of this moment."""
    pipeline = Pipeline(source, (), {"version": VERSION}, os.getcwd())
    return pipeline if seed is None else pipeline.with_seed(seed)


def new_source(name: str, params: Mapping[str, Any], seed: int | None = None) -> Pipeline:
    """Starts a pipeline from the arguments of a source function."""
    if (held := params.get("sources")) is not None:
        if not isinstance(held, Sequence) or not all(isinstance(p, Pipeline) for p in held):
            raise TypeError(f"{name} takes a list of sources, as in [ce.jsonl(a), ce.jsonl(b)]")
        params = {**params, "sources": [_bare_source(pipeline) for pipeline in held]}
    return from_source(new_step(name, params), seed)


def _bare_source(pipeline: Pipeline) -> dict[str, Any]:
    """Returns the document's entry for one of the sources that another source holds."""
    source = pipeline._source
    if pipeline._steps or source.call or source.plugin:
        raise ValueError("mix takes built-in sources with no steps; add the steps to the mix")
    return {source.op: source.params}


def load(path: PathLike) -> Pipeline:
    """Reads a pipeline document, in YAML or JSON. Its relative paths start at its folder."""
    path = os.path.abspath(path)
    with open(path, encoding="utf-8-sig") as file:
        document = Document(file.read(), os.path.dirname(path), path)
    lock = os.path.splitext(path)[0] + ".lock"
    return Pipeline(*read(document.text, path), document.directory, document, lock)
