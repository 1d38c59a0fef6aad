import re
import subprocess
import sys


def test_loss_falls_through_the_fused_kernel_and_the_wasm_cutout(repo, cutout, photos):
    command = [sys.executable, repo / "examples/train.py", photos]
    out = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    assert re.search(r"image\.decode \(region\)", out)
    assert re.search(r"cutout +wasm", out)
    losses = [float(loss) for loss in re.findall(r"^epoch \d+: loss (\S+)$", out, re.MULTILINE)]
    assert len(losses) == 15
    assert max(losses[-3:]) < 0.8 * losses[0]
