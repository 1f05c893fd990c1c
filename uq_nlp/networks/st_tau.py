"""An LSTM that passes its hidden state on through a sampled choice among a few learned states."""

import torch
from torch import Tensor, nn

STATE_STD = 0.1


class STTauDirection(nn.Module):
    """One direction of one layer. After each step, a = softmax((M h + Gumbel noise) / tau), and the next gets M^T a."""

    def __init__(self, input_size: int, hidden_size: int, num_states: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(input_size, hidden_size)
        self.states = nn.Parameter(STATE_STD * torch.randn(num_states, hidden_size))
        self.log_tau = nn.Parameter(torch.zeros(()))

    @property
    def tau(self) -> Tensor:
        """The temperature."""
        return self.log_tau.exp()

    def forward(self, inputs: Tensor) -> tuple[Tensor, None]:
        """From ``[rows, tokens, input size]`` to each step's h, from before sampling, paired as `nn.LSTM` pairs it."""
        cell = self.cell
        (rows, pieces, _) = inputs.shape
        from_inputs = nn.functional.linear(inputs.transpose(0, 1), cell.weight_ih, cell.bias_ih + cell.bias_hh)
        # Rounding would build up over the steps.
        with torch.autocast(inputs.device.type, enabled=False):
            # W (M^T a) = (W M^T) a, so a step multiplies by a few states and never by the whole recurrent matrix.
            from_states = self.states @ cell.weight_hh.T
            scaled_states = self.states.T / self.tau
            noise = gumbel((pieces, rows, len(self.states)), inputs.device) / self.tau
            choice = torch.zeros_like(noise[0])
            memory = noise.new_zeros(rows, cell.hidden_size)
            outputs = []
            for step_input, step_noise in zip(from_inputs.float(), noise, strict=True):
                output, memory, choice = step(step_input.addmm(choice, from_states), memory, step_noise, scaled_states)
                outputs.append(output)
        return torch.stack(outputs, dim=1), None


def step(gates: Tensor, memory: Tensor, noise: Tensor, scaled_states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From the gates' inputs ``[rows, 4 hidden size]`` to h, the new cell state, and the choice among the states."""
    admit, keep, candidate, emit = gates.chunk(4, dim=1)
    memory = (keep.sigmoid() * memory).addcmul(admit.sigmoid(), candidate.tanh())
    output = emit.sigmoid() * memory.tanh()
    return output, memory, noise.addmm(output, scaled_states).softmax(-1)


def gumbel(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Standard Gumbel noise, finite even where the uniform draw is 0."""
    return -(-torch.rand(shape, device=device).clamp(min=torch.finfo().tiny).log()).log()
