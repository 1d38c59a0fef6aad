"""What test_sft_ranks.py launches: the chat example, with a log of the rows that carry loss."""

import json
import os
import signal
import sys
from pathlib import Path

import chat_sft
import torch.distributed as dist

import cedar_engine as ce
from cedar_engine.trl import SFTTrainer

RANK = os.environ["RANK"]
training_step = SFTTrainer.training_step


def run(name, output, *flags, kill_at=None):
    """Writes NAME-RANK.jsonl. Rank 1 dies as that step starts."""

    def spy(trainer, model, inputs, *args):
        if trainer.state.global_step == kill_at and RANK == "1":
            os.kill(os.getpid(), signal.SIGKILL)
        rows = inputs["input_ids"][(inputs["labels"] != -100).any(1)]
        with open(f"{name}-{RANK}.jsonl", "a") as log:
            print(json.dumps(rows.tolist()), file=log)
        return training_step(trainer, model, inputs, *args)

    SFTTrainer.training_step = spy
    usual = ["--model", "model", "--length", "128", "--save-steps", "1", "--lora"]
    sys.argv[1:] = ["chats.jsonl", *usual, "--output", output, *flags]
    return chat_sft.main()


def killed():
    run("unbroken", "unbroken")
    run("killed", "run", kill_at=2)


def resumed():
    trainer = run("resumed", "run", "--resume")
    # The unbroken run's later checkpoints include those at which some ranks had ended an epoch.
    for checkpoint in sorted(Path("unbroken").glob("checkpoint-*")):
        step = checkpoint.name.removeprefix("checkpoint-")
        if 2 < int(step) < trainer.state.max_steps // 2 + 2:
            if RANK == "0":
                Path(f"from{step}").mkdir()
                Path(f"from{step}", checkpoint.name).symlink_to(checkpoint.resolve())
            dist.barrier()
            run(f"from{step}", f"from{step}", "--resume")
    # Three conversations leave a rank with none.
    trainer.args.per_device_eval_batch_size = 1
    loss = trainer.evaluate(ce.jsonl("chats.jsonl").take(3))["eval_loss"]
    Path(f"evaluated-{RANK}").write_text(str(loss))
    dist.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
