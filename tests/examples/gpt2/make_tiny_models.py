"""Writes the tiny models in fixtures/, and what transformers gets from them.

It needs torch and transformers. The tests need only its results.
"""

import json
import math
import shutil
from pathlib import Path
from typing import Any

import numpy
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, GPT2Tokenizer
from tricky_texts import TEXTS

FIXTURES = Path(__file__).resolve().parent / "fixtures"
TOKENS, CONTEXT, NEW_TOKENS = 380, 64, 50
PROMPT = "The joiner cuts 木"
STEPS, WARMUP, RATE = 20, 4, 0.01


def make_tokenizer() -> Any:
    """Its older pair of files goes to fixtures/two_files."""
    learner = ByteLevelBPETokenizer()
    learner.train([str(FIXTURES / "corpus.txt")], TOKENS, special_tokens=["<|endoftext|>"])
    folder = FIXTURES / "two_files"
    folder.mkdir(exist_ok=True)
    learner.save_model(str(folder))
    return GPT2Tokenizer.from_pretrained(folder)


def make_model(name: str, tokenizer: Any, dtype: Any, **settings: Any) -> Any:
    """Large weights, biases too, so that each one matters and the greedy text does not loop."""
    torch.manual_seed(1)
    config = GPT2Config(n_positions=CONTEXT, n_layer=2, bos_token_id=0, eos_token_id=0, **settings)
    config.embd_pdrop = config.attn_pdrop = config.resid_pdrop = 0.0
    model = GPT2LMHeadModel(config)
    with torch.no_grad():
        for key, parameter in model.named_parameters():
            mean = 1.0 if "ln_" in key and key.endswith("weight") else 0.0
            parameter.normal_(mean, 0.1 if parameter.ndim == 1 else 0.5)
    shutil.rmtree(FIXTURES / name, ignore_errors=True)
    model.to(dtype).save_pretrained(FIXTURES / name)
    tokenizer.save_pretrained(FIXTURES / name)
    model = model.float().eval()
    with torch.no_grad():
        logits = model(torch.tensor([tokenizer.encode(PROMPT)])).logits[0]
    numpy.save(FIXTURES / f"{name}_logits.npy", logits.numpy())
    return model


def greedy_text(model: Any, tokenizer: Any, count: int) -> str:
    """A full context starts again from its last half."""
    ids, first = tokenizer.encode(PROMPT), 0
    for _ in range(count):
        if len(ids) - first > CONTEXT:
            first = len(ids) - CONTEXT // 2
        with torch.no_grad():
            best = model(torch.tensor([ids[first:]])).logits[0, -1].topk(2)
        assert best.values[0] - best.values[1] > 1e-3, "rounding could change this choice"
        ids.append(int(best.indices[0]))
    assert tokenizer.eos_token_id not in ids
    return str(tokenizer.decode(ids))


def loss_of(model: Any, ids: list[int]) -> Any:
    logits = model(torch.tensor([ids[:-1]])).logits[0]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(ids[1:]))


def corpus_loss(model: Any, tokenizer: Any) -> float:
    ids = tokenizer.encode((FIXTURES / "corpus.txt").read_text())
    windows = [ids[first : first + CONTEXT + 1] for first in range(0, len(ids) - 1, CONTEXT)]
    total = sum(loss_of(model, window).item() * (len(window) - 1) for window in windows)
    return float(total / (len(ids) - 1))


def rate_factor(step: int) -> float:
    if step < WARMUP:
        return (step + 1) / (WARMUP + 1)
    return 0.1 + 0.45 * (1 + math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP)))


def tuning_losses(model: Any, ids: list[int]) -> list[float]:
    """As `gpt2 train` on a text that is one window long, where no draw has a choice."""
    parameters = list(model.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim >= 2], "weight_decay": 0.1},
        {"params": [p for p in parameters if p.ndim < 2], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, RATE, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate_factor)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = loss_of(model, ids)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    tokenizer = make_tokenizer()
    assert len(tokenizer) == TOKENS
    make_model(
        "variant",
        tokenizer,
        torch.bfloat16,
        vocab_size=TOKENS + 16,
        n_embd=8,
        n_head=2,
        n_inner=12,
        activation_function="relu",
        layer_norm_epsilon=0.01,
        tie_word_embeddings=False,
        scale_attn_weights=False,
        scale_attn_by_inverse_layer_idx=True,
    )
    model = make_model("tiny", tokenizer, torch.float32, vocab_size=TOKENS, n_embd=24, n_head=3)
    tokenizer = AutoTokenizer.from_pretrained(FIXTURES / "tiny")
    expected = {
        "tokens": [[text, " ".join(map(str, tokenizer.encode(text)))] for text in TEXTS],
        "long_words": {unit: len(tokenizer.encode(unit * 200000)) for unit in ("     ", "tenon")},
        "prompt": PROMPT,
        "prompt_tokens": len(tokenizer.encode(PROMPT)),
        "greedy": greedy_text(model, tokenizer, NEW_TOKENS),
        "greedy_past_the_context": greedy_text(model, tokenizer, 2 * CONTEXT),
        "corpus_loss": corpus_loss(model, tokenizer),
        "tuning_losses": tuning_losses(model, tokenizer.encode(PROMPT)),
    }
    (FIXTURES / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
