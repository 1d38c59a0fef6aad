"""Ordinary scripts give their stock results with the drop-in, and the engine decodes for them."""

import re
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_scripts_agree_with_their_stock_runs(launch, image_folder, tmp_path):
    shutil.copytree(image_folder, tmp_path / "images")
    (tmp_path / "broken.jpg").write_text("not found")
    rows = [f"{file},{file.parent.name[-1]}" for file in sorted(tmp_path.glob("images/*/*.jpg"))]
    (tmp_path / "photos.csv").write_text("\n".join(["path,label", *rows, "broken.jpg,3"]))
    scripts = sorted(file.stem for file in HERE.glob("stock_scripts/*.py"))
    output = launch(sys.executable, HERE / "under_changed_import.py", *scripts).stdout
    assert re.findall(r"passed (\w+)", output) == scripts and len(scripts) == 5
