"""The download behind scripts/fetch-model. Usage: fetch.py NAME FOLDER"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download

# A repository often holds the same weights in five other formats.
FILES = [
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
]


def fetch(name: str, folder: Path) -> None:
    kind = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes()).get("model_type")
    if kind != "gpt2":
        sys.exit(f'{name} has the architecture "{kind}", and the example runs only "gpt2"')
    snapshot_download(name, local_dir=folder, allow_patterns=FILES)
    if not (folder / "model.safetensors").exists():
        sys.exit(f"{name} has no model.safetensors")


if __name__ == "__main__":
    try:
        fetch(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:  # the client's own errors share no narrower base
        sys.exit(f"{type(error).__name__}: {error}")
