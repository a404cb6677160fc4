"""An ATLOP training step on bert-base, ours beside the original's way, on the same 16 GutBrainIE abstracts.

    python benchmarks/atlop_step.py

The original's way is written here from the paper: `transformers` with eager attention and padded batches of four, a
loop over entities, a pairs x heads x tokens product and a stored outer product. Both sides get the same marked tokens,
legal pairs, loss and optimiser, frozen word embeddings and no attention dropout.
"""

import random
from functools import partial

import torch
import transformers
from timing import hardware, median
from torch import Tensor, nn

from zoo.corpora import GUTBRAINIE
from zoo.kernels import has_bf16
from zoo.models import atlop
from zoo.tasks.backbone import Backbone, default_device
from zoo.tasks.relations import AtlopTask, Passage
from zoo.tasks.task import Material
from zoo.weights import pretrained

BERT, DEVICE = "google-bert/bert-base-uncased", default_device()


class Original(nn.Module):
    def __init__(self, logits: int, bf16: bool):
        super().__init__()
        settings = {"attn_implementation": "eager", "attention_probs_dropout_prob": 0.0, "add_pooling_layer": False}
        self.bert, self.bf16 = transformers.AutoModel.from_pretrained(BERT, **settings), bf16
        self.sides, self.bilinear = nn.ModuleList(nn.Linear(1536, 768) for _ in "so"), nn.Linear(768 * 64, logits)

    def loss(self, batch: list[Passage]) -> Tensor:
        ids = nn.utils.rnn.pad_sequence([torch.tensor([101, *p.ids, 102]) for p in batch], True).to(DEVICE)
        ids[ids >= self.bert.config.vocab_size] = 1008  # the marker, *
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=self.bf16):
            out, inputs = self.bert(ids, (ids > 0).long(), output_attentions=True), []
            for passage, hidden, attention in zip(batch, out.last_hidden_state, out.attentions[-1], strict=True):
                places = [passage.opening[passage.entity == e] for e in range(len(passage.entities))]
                h_e = torch.stack([hidden[own].logsumexp(dim=0) for own in places])
                a_e = torch.stack([attention[:, own].mean(dim=1) for own in places])
                s, o = passage.pairs.T
                q = (a_e[s] * a_e[o]).mean(dim=1)
                c = q / (q.sum(dim=1, keepdim=True) + 1e-5) @ hidden
                inputs.append(torch.stack([torch.cat([h_e[side], c], dim=1) for side in (s, o)]))
            z_s, z_o = (w(x).tanh().view(-1, 12, 64) for w, x in zip(self.sides, torch.cat(inputs, 1), strict=True))
            logits = self.bilinear((z_s[..., None] * z_o[:, :, None]).flatten(1))
        return atlop.loss(logits.float(), torch.cat([passage.positive for passage in batch]).to(DEVICE))


def steps(model: nn.Module, optimizer: torch.optim.Optimizer, passages: list[Passage]) -> None:
    for first in range(0, len(passages), 4):
        model.loss(passages[first : first + 4]).backward()
        optimizer.step()
        optimizer.zero_grad()


def report(name: str, model: nn.Module, passages: list[Passage]) -> None:
    for key, weight in model.to(DEVICE).train().named_parameters():
        weight.requires_grad_(not key.endswith(("words.weight", "word_embeddings.weight")))
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-5, fused=True)
    if cuda := DEVICE.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    spent = median(partial(steps, model, optimizer, passages))
    memory = f", peak {torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if cuda else ""
    print(f"{name}: {4 * spent / len(passages):.2f} s a step{memory}", flush=True)
    model.cpu()


def main() -> None:
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    options = AtlopTask.Options(typed_markers=False, pair_features=False)
    task = AtlopTask(Backbone(*pretrained.load(BERT)[:2], 512), GUTBRAINIE.schema, options).place()
    task.prepare(Material(GUTBRAINIE.load("gold"), [], None, None))
    passages = random.Random(0).sample([passage for passage in task.passages if passage.tokens <= 512], 16)
    print(f"{hardware()}; {sum(p.tokens for p in passages)} tokens, {sum(len(p.pairs) for p in passages)} pairs")
    report(f"ours in {task.backbone.precision}", task, passages)
    bf16 = has_bf16(DEVICE)
    report(f"the original's way in {'bf16' if bf16 else 'fp32'}", Original(len(task.predicates) + 1, bf16), passages)


if __name__ == "__main__":
    main()
