"""Every name and parameter in python-surface.txt must stay. Run this file to add new ones."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "sdk/python/src/cedar_engine"
LISTED = Path(__file__).with_name("python-surface.txt")
MODULES = ["", "audio", "huggingface", "image", "plugin_sdk", "tensorflow", "text", "trl", "video"]
# Only the engine and transformers call these classes' methods.
OPAQUE = ["huggingface.Trainer", "plugin_sdk.Operator", "trl.SFTTrainer"]


def parse(path):
    """Only syntax is read, since two of the modules import frameworks that take long to load."""
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.parent, ast.parse(file.read_text())


def definitions(path):
    """Maps a module's names to their syntax, through its imports from the package."""
    folder, tree = parse(path)
    found = {n.name: n for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    found |= {ast.unparse(n.targets[0]): n for n in tree.body if isinstance(n, ast.Assign)}
    listed = found.get("__all__")
    for node in ast.walk(tree) if path.is_dir() or listed else []:
        if isinstance(node, ast.ImportFrom) and node.level == 1 and node.module:
            theirs = definitions(folder / node.module.replace(".", "/"))
            names = [alias.name for alias in node.names]
            found |= {name: theirs[name] for name in theirs if name in names or "*" in names}
    names = ast.literal_eval(listed.value) if listed else found
    return {name: found[name] for name in names if name in found and name[0] != "_"}


def describe(name, node):
    yield name
    if isinstance(node, ast.FunctionDef):
        positional = [a.arg for a in node.args.posonlyargs + node.args.args if a.arg != "self"]
        yield from (f"{name}({place}: {parameter})" for place, parameter in enumerate(positional))
        yield from (f"{name}({parameter.arg})" for parameter in node.args.kwonlyargs)
        return
    members = [] if name in OPAQUE else getattr(node, "body", [])
    if name == "Pipeline":
        mixins = definitions(PACKAGE / "_stream_methods").values()
        members = members + [m for c in mixins if isinstance(c, ast.ClassDef) for m in c.body]
    for member in members:
        if isinstance(member, ast.FunctionDef) and member.name[0] != "_":
            yield from describe(f"{name}.{member.name}", member)


def surface():
    return {
        line
        for module in MODULES
        for name, node in definitions(PACKAGE / module).items()
        for line in describe(f"{module}.{name}".lstrip("."), node)
    }


def test_the_python_surface_only_grows():
    assert sorted(set(LISTED.read_text().splitlines()) - surface()) == []


if __name__ == "__main__":
    lines = surface().union(LISTED.read_text().splitlines())
    LISTED.write_text("".join(f"{line}\n" for line in sorted(lines)))
