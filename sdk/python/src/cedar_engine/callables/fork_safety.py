"""Decides whether callables give the same results in a fork of the trainer as in a new process."""

from __future__ import annotations

import contextlib
import itertools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from ..plugin_sdk import sources
from .identity import Identity, instructions_of

# These take long to import, and work in a fork.
SLOW_IMPORTS = frozenset({
    "albumentations", "cv2", "datasets", "pandas", "pyarrow", "scipy", "skimage", "sklearn",
    "timm", "torch", "torchaudio", "torchvision", "transformers",
})  # fmt: skip
# The warm process imports these. Of a library with native code, only they may be used in a fork.
SHARED = SLOW_IMPORTS | {"PIL", "numpy", "pydantic_core", "regex", "tokenizers", "yaml"}
# These keep threads, which a fork lacks, in a package of another name.
_THREADED = frozenset({"jax", "keras", "polars"})
# A trainer that has loaded one of these is not forked at all.
_NEVER_FORKED = ("jax", "tensorflow")
_HASHING = ("set", "frozenset", "hash")


def modules_used(identities: Iterable[Identity]) -> set[str]:
    """Names the modules that a worker will import."""
    names: set[str] = set()
    for identity in identities:
        names |= identity.libraries
        names |= {type(value).__module__ for value in identity.reached()}
        for function in own_functions(identity):
            code = instructions_of(function.__code__)
            names |= {step.argval for step in code if step.opname == "IMPORT_NAME"}
        for own in identity.own_modules - {"__main__"}:
            held = list(getattr(sys.modules.get(own), "__dict__", {}).values())
            modules = {value.__name__ for value in held if isinstance(value, types.ModuleType)}
            names |= {name for name in modules if package_of(name) in SHARED}
    return {name for name in names if isinstance(name, str)}


def package_of(module: str) -> str:
    return module.partition(".")[0]


def callables_allow(identities: Iterable[Identity], modules: Iterable[str]) -> bool:
    """Reports whether forking the trainer saves time, and nothing in the callables forbids it."""
    packages = set(map(package_of, modules))
    if not packages & SLOW_IMPORTS & sys.modules.keys() or packages & _THREADED:
        return False
    if _have_native_code(packages - SHARED - sys.stdlib_module_names):
        return False
    return not any(
        _uses_gpu(identity) or _has_filled_cache(identity) or _follows_hash_seed(identity)
        for identity in identities
    )


def trainer_allows() -> bool:
    """Reports whether this process is, at this moment, in a state that workers may inherit."""
    if any(name in sys.modules for name in _NEVER_FORKED):
        return False
    if (torch := sys.modules.get("torch")) is None:
        return True
    # This shows another default type or device, autocast, and inference mode.
    product = torch.ones(1, 1) @ torch.ones(1, 1)
    return bool(product.dtype == torch.float32 and product.is_cpu and not product.is_inference())


def _have_native_code(packages: set[str]) -> bool:
    for name, module in list(sys.modules.items()):
        if package_of(name) in packages:
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and file.endswith(".so"):
                return True
    return False


def _uses_gpu(identity: Identity) -> bool:
    """CUDA does not work in a fork of a process that has so much as looked for it."""
    torch = sys.modules.get("torch")
    tensors = (v for v in identity.reached() if torch and isinstance(v, torch.Tensor))
    return identity.names_cuda or any(tensor.device.type != "cpu" for tensor in tensors)


def _has_filled_cache(identity: Identity) -> bool:
    """What a function of the user's has cached may be an open file or a connection."""
    own = set(own_functions(identity))
    return any(
        value.__wrapped__ in own and value.cache_info().currsize
        for value in identity.reached()
        if type(value).__name__ == "_lru_cache_wrapper"
    )


def _follows_hash_seed(identity: Identity) -> bool:
    """The order of a set of strings differs in each run of the trainer, but not in new workers."""
    if not sys.flags.hash_randomization:
        return False
    for function in own_functions(identity):
        if function.__name__ == "__init__":  # It has run before the object is sent.
            continue
        for step, following in itertools.pairwise(instructions_of(function.__code__)):
            if step.opname == "LOAD_GLOBAL" and step.argval in _HASHING:
                return True
            makes_set = step.opname == "BUILD_SET" or isinstance(step.argval, frozenset)
            if makes_set and following.opname != "CONTAINS_OP":
                return True
    sets = (value for value in _own_values(identity) if isinstance(value, set | frozenset))
    return any(len(held) > 1 and not all(type(item) is int for item in held) for held in sets)


def own_functions(identity: Identity) -> Iterator[types.FunctionType]:
    for value in identity.reached():
        if type(value) is types.FunctionType and not sources.is_library(value.__code__.co_filename):
            yield value


def _own_values(identity: Identity) -> Iterator[Any]:
    """Yields what the user's code holds directly: globals, captured variables and attributes."""
    yield from (value for _, _, value in identity.attributes)
    for function in own_functions(identity):
        yield from function.__defaults__ or ()
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable with no value yet
                yield cell.cell_contents
    for value in identity.reached():
        if type(value).__module__ in identity.own_modules:
            yield from getattr(value, "__dict__", {}).values()
