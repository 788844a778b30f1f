"""Holds the gpt2 program to transformers on any model's folder, and times its first token.

Usage: beside_transformers.py PROGRAM FOLDER. It needs torch, transformers and GNU time.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from tricky_texts import TEXTS

PROMPTS = ["The joiner marks the mortise, and then", "Déjà vu:  木工 🙂 means"]
Result = tuple[str, bool]


def run(command: str, *arguments: str | Path) -> str:
    program, folder = sys.argv[1:]
    return subprocess.check_output([program, command, "--model", folder, *arguments]).decode()


def compare_tokens(tokenizer: Any) -> Result:
    same = sum(
        list(map(int, run("tokenize", "--prompt", text).split())) == tokenizer.encode(text)
        for text in TEXTS
    )
    return f"ids are the same for {same} of {len(TEXTS)} texts", same == len(TEXTS)


def compare_prompt(model: Any, tokenizer: Any, prompt: str) -> Iterator[Result]:
    inputs = tokenizer(prompt, return_tensors="pt")
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        run("score", "--prompt", prompt, "--logits", f"{scratch}/logits.npy")
        gap = abs(numpy.load(f"{scratch}/logits.npy") - model(**inputs).logits[0].numpy()).max()
    yield f"logits differ by {gap:.2g}", gap <= 1e-3
    ids = model.generate(**inputs, max_new_tokens=50, do_sample=False)[0]
    text = run("generate", "--prompt", prompt, "--tokens", "50", "--temperature", "0")
    same = text == tokenizer.decode(ids, skip_special_tokens=True) + "\n"
    count = len(ids) - inputs["input_ids"].shape[1]
    yield f"greedy text of {count} tokens is {'the same' if same else 'another'}", same


def time_first_token(weight_bytes: int) -> str:
    """Of a whole process. Without `time` between, it would inherit the peak memory of this one."""
    command = ["time", "--format=%M", sys.argv[1], "generate", "--model", sys.argv[2]]
    command += ["--prompt", PROMPTS[0], "--tokens", "1"]
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        kibibytes = int(subprocess.run(command, capture_output=True, check=True).stderr)
        seconds.append(time.perf_counter() - start)
    return (
        f"first token: {sorted(seconds)[2]:.2f} s (median of 5), "
        f"in {kibibytes * 1024 / 1e6:.0f} MB, of which {weight_bytes / 1e6:.0f} are weights"
    )


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    tokenizer = AutoTokenizer.from_pretrained(sys.argv[2])
    model, loading = AutoModelForCausalLM.from_pretrained(
        sys.argv[2], dtype=torch.float32, output_loading_info=True
    )
    missing = list(loading["missing_keys"])
    results = [(f"transformers misses {len(missing)} tensors", not missing)]
    results.append(compare_tokens(tokenizer))
    for prompt in PROMPTS:
        results += compare_prompt(model.eval(), tokenizer, prompt)
    for text, passed in results:
        print("ok    " if passed else "FAILED", text)
    print(time_first_token(4 * model.num_parameters()))
    return 0 if all(passed for _, passed in results) else 1


if __name__ == "__main__":
    sys.exit(main())
