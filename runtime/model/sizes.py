"""How large a latent's shape is, against its model's usual one."""

from typing import Any

from torch import Tensor, nn

WIDTH = 64


class Sizes(nn.Module):
    def __init__(self, latent: int) -> None:
        super().__init__()
        self.entry, self.exit = nn.Linear(latent, WIDTH), nn.Linear(WIDTH, 1, bias=False)
        nn.init.zeros_(self.exit.weight)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:
        for name, value in self.state_dict(prefix=prefix).items():  # formats 1 to 3 had one size for all
            state_dict.setdefault(name, value.new_zeros(value.shape))
        super()._load_from_state_dict(state_dict, prefix, *others)

    def forward(self, latents: Tensor) -> Tensor:
        """(batch,) logs."""
        logs: Tensor = self.exit(self.entry(latents).tanh())[:, 0]
        return logs
