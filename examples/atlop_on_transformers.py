"""Our ATLOP head on a `transformers` encoder. It learns the relations of one sentence, and prints them.

    python examples/atlop_on_transformers.py [HUB_NAME|DIR]

In your own code, copy zoo/models/atlop.py and `import atlop`.
"""

import sys
from itertools import permutations

import torch
from transformers import AutoModel, AutoTokenizer

from zoo.models import atlop

TEXT = "Butyrate eased depression in mice, and butyrate is made by Roseburia."
MENTIONS = [(0, 8, 0), (15, 25, 1), (29, 33, 2), (39, 47, 0), (59, 68, 3)]  # start, end, entity
NAMES, PREDICATES = ["butyrate", "depression", "mice", "Roseburia"], ["eases", "makes"]
GOLD = {(0, 1, "eases"), (3, 0, "makes")}

torch.manual_seed(0)
name = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
tokenizer, encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name, attn_implementation="eager")
head = atlop.ATLOP(encoder.config.hidden_size, len(PREDICATES), group_size=16)

# A * before and after each mention. The opening one stands for the mention.
tokens, star = tokenizer(TEXT), tokenizer.convert_tokens_to_ids("*")
spans = [(tokens.char_to_token(start), tokens.char_to_token(end - 1) + 1) for start, end, _ in MENTIONS]
ids, opening = map(torch.tensor, atlop.insert_markers(tokens["input_ids"], spans, [(star, star)] * len(spans)))
entity = torch.tensor([entity for _, _, entity in MENTIONS])
pairs = list(permutations(range(len(NAMES)), 2))
positive = torch.tensor([[(s, o, predicate) in GOLD for predicate in PREDICATES] for s, o in pairs])  # [P, R]


def logits() -> torch.Tensor:
    out = encoder(ids[None], output_attentions=True)
    rows = out.attentions[-1][0, :, opening].transpose(0, 1)  # [mentions, heads, tokens]
    return head(out.last_hidden_state[0], rows, opening, entity, torch.tensor(pairs))  # [P, R + 1]


optimizer = torch.optim.AdamW([{"params": encoder.parameters(), "lr": 3e-5}, {"params": head.parameters(), "lr": 3e-3}])
for _ in range(60):
    atlop.loss(logits(), positive).backward()
    optimizer.step()
    optimizer.zero_grad()

for p, r in (atlop.margins(logits()) > 0).nonzero().tolist():
    print(NAMES[pairs[p][0]], PREDICATES[r], NAMES[pairs[p][1]])
