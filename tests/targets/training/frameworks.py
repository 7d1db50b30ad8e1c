"""Trains for 40 steps through a framework, after a line of input. usage: frameworks.py NAME"""

import sys
import time

STEPS = 40


def wait():
    print("ready", flush=True)
    sys.stdin.readline()


def language_model():
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.set_num_threads(1)
    shape = GPT2Config(vocab_size=500, n_positions=32, n_embd=64, n_layer=2, n_head=2)
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(500, (2000, 32))]
    return GPT2LMHeadModel(shape), rows


def trainer():
    from transformers import Trainer, TrainingArguments

    model, rows = language_model()
    arguments = TrainingArguments(
        "out",
        max_steps=STEPS,
        gradient_accumulation_steps=2,
        save_steps=10,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
        logging_strategy="no",
    )
    job = Trainer(model, arguments, train_dataset=rows)
    wait()
    sys.stdout = sys.stderr
    job.train()


def accelerate():
    import torch
    from accelerate import Accelerator

    model, rows = language_model()
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=3)
    model, optimizer, loader = accelerator.prepare(
        model,
        torch.optim.AdamW(model.parameters()),
        torch.utils.data.DataLoader(rows[: 3 * STEPS * 4], 4),
    )
    wait()
    for step, batch in enumerate(loader):  # noqa: B007 - it counts batches, and is no step's number
        with accelerator.accumulate(model):
            accelerator.backward(model(**batch).loss)
            optimizer.step()
            optimizer.zero_grad()
    time.sleep(0.1)


def lightning():
    import lightning
    import torch

    model, rows = language_model()

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return self.model(**batch).loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    job = lightning.Trainer(max_epochs=2, accumulate_grad_batches=2, accelerator="cpu", **quiet)
    wait()
    job.fit(Module(), torch.utils.data.DataLoader(rows[: STEPS * 4], 4))


def compiled():
    import torch

    model = torch.compile(torch.nn.Linear(8, 8), dynamic=False, backend="aot_eager")
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    wait()
    for step in range(STEPS):
        model(torch.randn(4 + step % 6, 8)).sum().backward()  # at compiled
        optimizer.step()
    time.sleep(0.1)


def jax():
    import jax

    @jax.jit
    def update(weights, rows):
        for _ in range(30):
            weights = weights - 0.01 * jax.grad(lambda w: jax.numpy.tanh(rows @ w).mean())(weights)
        return weights

    weights = jax.numpy.ones((300, 300))
    batches = [jax.numpy.ones((100 + size, 300)) for size in range(5)]
    wait()
    for step in range(STEPS + 1):
        weights = update(weights, batches[step % 5])  # at jitted
        jax.block_until_ready(weights)
    time.sleep(0.1)


globals()[sys.argv[1]]()
print("done", file=sys.__stdout__, flush=True)
