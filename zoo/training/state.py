"""Where an unfinished run stands. Data order and dropout follow from the seed and the step, so they need no saving."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from zoo.files import write_files
from zoo.weights.checkpoint import serialise
from zoo.weights.pretrained import reading

FILE = "resume.safetensors"


@dataclass
class State:
    run: str  # a digest of the model, the recipe and the data
    epoch: int = 0
    step: int = 0  # how many of this epoch's batches are done
    steps: int = 1  # and how many it has
    best: float | None = None
    logged: int = 0  # bytes of the curves
    mined: Tensor = field(default_factory=lambda: torch.zeros(0))

    @property
    def done(self) -> float:
        """In epochs."""
        return self.epoch + self.step / self.steps

    def save(self, folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        tensors = {"mined": self.mined}
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                tensors[f"weight/{name}"] = parameter
                tensors |= {f"{key}/{name}": value for key, value in optimizer.state.get(parameter, {}).items()}
        place = {key: value for key, value in vars(self).items() if key != "mined"}
        write_files(folder, {FILE: serialise(tensors, {"state": json.dumps(place)})})

    @classmethod
    def peek(cls, folder: Path) -> "State":
        with reading(folder / FILE), safetensors.safe_open(folder / FILE, "pt") as file:
            return cls(**json.loads(file.metadata()["state"]))

    @classmethod
    def restore(cls, folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> "State":
        state, parameters = cls.peek(folder), dict(model.named_parameters())
        with reading(folder / FILE), torch.no_grad():
            tensors = safetensors.torch.load_file(folder / FILE)
            state.mined = tensors.pop("mined").clone()
            for key, value in tensors.items():
                kind, name = key.split("/")
                if kind == "weight":
                    parameters[name].copy_(value)
                else:
                    optimizer.state[parameters[name]][kind] = value.to(parameters[name].device, copy=True)
        return state
