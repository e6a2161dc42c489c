"""Records what PyTorch gives for the encoder's and the decoder's inputs, in this folder.

usage: record.py MODELS, where MODELS is a folder with a folder for each model, under its name on
huggingface.co. Each needs config.json and the tokenizer's files beside model.safetensors.
After changing an example's built-in ids, change the text here, and run this again.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

HERE = Path(__file__).parent
SENTENCES = [
    "A cat sleeps on the sofa.",
    "The kitten is taking a nap on the couch.",
    "Interest rates rose again.",
    "The central bank made borrowing more expensive.",
]
# The first is the example's own. The second has bytes that merges.txt spells as other characters.
PROMPTS = {
    "Scientists at the University of Oxford have discovered": 32,
    "Café “naïve”\n\t日本語 ½<|endoftext|>": 4,
}


def provenance(model: str, credit: str, folder: Path) -> dict[str, str]:
    digest = hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()
    return {"model": f"https://huggingface.co/{model}", "credit": credit, "sha256": digest}


def record_encoder(models: Path) -> dict[str, Any]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    folder = models / name
    batch = transformers.AutoTokenizer.from_pretrained(folder)(SENTENCES, padding=True, return_tensors="pt")
    hidden = transformers.AutoModel.from_pretrained(folder)(**batch).last_hidden_state
    np.save(HERE / "hidden.npy", hidden[batch.attention_mask.bool()].numpy())
    return {
        **provenance(name, "Sentence Transformers, Apache-2.0", folder),
        "sentences": SENTENCES,
        "ids": [" ".join(map(str, row)) for row in batch.input_ids.tolist()],
    }


def record_decoder(models: Path) -> dict[str, Any]:
    name = "distilbert/distilgpt2"
    folder = models / name
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    runs = []
    for dtype, label in ((torch.float32, "f32"), (torch.bfloat16, "bf16")):
        for weight in model.parameters():
            if weight.ndim == 2:
                weight.copy_(weight.to(dtype))
        for prompt, count in PROMPTS.items():
            ids = tokenizer.encode(prompt)
            log_probability, margin = 0.0, float("inf")
            # Each step reads the whole text again, so the reference has no cache to get wrong.
            for _ in range(count):
                best = model(torch.tensor([ids]), logits_to_keep=1).logits[0, -1].log_softmax(0).topk(2)
                ids.append(int(best.indices[0]))
                log_probability += float(best.values[0])
                margin = min(margin, float(best.values[0] - best.values[1]))
            assert margin > 1e-3, "rounding could change a token of this prompt"
            runs.append(
                {
                    "weights": label,
                    "prompt": ",".join(map(str, ids[:-count])),
                    "new_ids": " ".join(map(str, ids[-count:])),
                    "log_probability": round(log_probability, 5),
                    "text": tokenizer.decode(ids, clean_up_tokenization_spaces=False),
                }
            )
    return {**provenance(name, "Hugging Face, Apache-2.0", folder), "runs": runs}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    torch.set_grad_enabled(False)
    outputs = {
        "made_by": f"record.py, with torch {torch.__version__} and transformers {transformers.__version__}",
        "encoder": record_encoder(Path(sys.argv[1])),
        "decoder": record_decoder(Path(sys.argv[1])),
    }
    (HERE / "outputs.json").write_text(json.dumps(outputs, indent=2) + "\n")


if __name__ == "__main__":
    main()
