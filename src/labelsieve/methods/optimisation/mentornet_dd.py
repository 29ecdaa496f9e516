"""MentorNet with a data-driven curriculum: a mentor learns which losses mean a right label."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from labelsieve._utils.options import option
from labelsieve.losses.base import log_confidence
from labelsieve.methods.base import Family, MethodRecord, Need
from labelsieve.methods.optimisation.mentornet import (
    DEPARTURES,
    PAPER,
    PAPER_OPTIONS,
    MentorMethod,
    StudentStage,
)
from labelsieve.methods.parts.selection import flag_highest
from labelsieve.training import Batch, Run, Stage, Verdict
from labelsieve.training.adam import Adam

MAX_LESSON_ROWS = 5000
HIDDEN_UNITS = 20
FIT_STEPS, FIT_BATCH_SIZE, FIT_RATE = 150, 512, 0.05


@dataclass(frozen=True)
class MentorNetDD(MentorMethod):
    pilot: float = option(0.5, "The length of the run that teaches the mentor.", positive=True)

    def fit(self, run: Run) -> Stage:
        pilot = PilotStage(run, self, run.epochs(self.pilot))
        run.train(pilot, self.pilot, select=False)
        return run.train(MentoredStage(run, self, fit_mentor(*pilot.examples())))


def mentor_inputs(losses: Tensor, threshold: Tensor, progress: float) -> Tensor:
    """The loss and its excess over λ₁, both with long tails drawn in, and the progress."""
    excess = losses - threshold
    return torch.stack([losses.asinh(), excess.asinh(), torch.full_like(losses, progress)], dim=-1)


def fit_mentor(inputs: Tensor, right: Tensor) -> nn.Module:
    """A frozen network that gives the logit of "this label is right"."""
    hidden = nn.Linear(inputs.shape[1], HIDDEN_UNITS)
    mentor = nn.Sequential(hidden, nn.Tanh(), nn.Linear(HIDDEN_UNITS, 1), nn.Flatten(0))
    optimiser = Adam(mentor.to(inputs.device).parameters())
    draws = torch.randint(len(inputs), (FIT_STEPS, FIT_BATCH_SIZE), device=inputs.device)
    for step, index in enumerate(draws):
        optimiser.param_groups[0]["lr"] = FIT_RATE * (1 - step / FIT_STEPS)
        logits = mentor(inputs[index])
        binary_cross_entropy_with_logits(logits, right[index]).backward()
        optimiser.step()
        optimiser.zero_grad()
    return mentor.requires_grad_(False)


class PilotStage(StudentStage):
    """A student for which a share τ of the trusted rows is mislabelled, to show the mentor.

    It trains on them as on any row: losses on unseen rows are far above those the mentor will meet.
    """

    notes: Tensor  # the mentor's inputs, by epoch and trusted row

    def __init__(self, run: Run, method: MentorMethod, epochs: int) -> None:
        super().__init__(run, method)
        rows, index = run.rows, run.rows.trusted.nonzero()[:, 0]
        index = index[torch.randperm(len(index), device=run.device)[:MAX_LESSON_ROWS]]
        self.right = torch.arange(len(index), device=run.device) >= method.rate(run) * len(index)
        others = (rows.shares + 1e-6).repeat(run.classes, 1).fill_diagonal_(0)
        wrong = others[rows.labels[index]].multinomial(1)[:, 0]
        labels = rows.labels.clone()
        labels[index] = torch.where(self.right, labels[index], wrong)
        self.rows = replace(rows, labels=labels, trusted=torch.zeros_like(rows.trusted))
        self.known = self.rows.take(index)
        self.register_buffer("notes", torch.zeros(epochs, len(index), 3))

    def loss(self, batch: Batch) -> Tensor:
        return super().loss(Batch(self.rows, batch.index, batch.raw, batch.augmentation))

    def end_epoch(self) -> None:
        losses = -self.run.by_row(self.net, log_confidence, self.known)
        progress = (self.clock.epoch + 1) / self.clock.epochs
        self.notes[self.clock.epoch] = mentor_inputs(losses, self.threshold, progress)

    def examples(self) -> tuple[Tensor, Tensor]:
        """The mentor's inputs, and whether each label is right."""
        return self.notes.flatten(0, 1), self.right.float().repeat(len(self.notes))


class MentoredStage(StudentStage):
    approval: Tensor  # the mentor's logits for each row, summed over epochs

    def __init__(self, run: Run, method: MentorMethod, mentor: nn.Module) -> None:
        super().__init__(run, method)
        self.mentor = mentor
        self.register_buffer("approval", torch.zeros(len(run.rows)))

    def mentor_logits(self, losses: Tensor) -> Tensor:
        return self.mentor(mentor_inputs(losses, self.threshold, self.clock.progress))

    def mentor_weights(self, losses: Tensor) -> Tensor:
        return self.mentor_logits(losses).sigmoid()

    @torch.no_grad()
    def weights(self, batch: Batch, losses: Tensor) -> Tensor:
        weights = super().weights(batch, losses)
        self.approval[batch.index] += self.mentor_logits(losses)
        return weights

    def judge(self) -> Verdict:
        """By the last epoch a wrong label may be memorised, and its loss as low as any."""
        return flag_highest(-self.approval, self.method.rate(self.run))


RECORD = MethodRecord(
    name="mentornet-dd",
    method=MentorNetDD,
    family=Family.OPTIMISATION,
    paper=PAPER,
    idea="A small mentor learns on trusted rows which losses go with a right label. A fresh "
    "network then trains with the mentor's output as each row's weight.",
    departures=(
        "Trusted rows hold no wrong labels, so the mentor's negatives are made: a share τ of them "
        "get another label, drawn by the classes' shares, while a pilot student trains for half a "
        "run under the predefined curriculum.",
        "The paper flags no rows. Here the mentor's logits are summed over the epochs, and the "
        "lowest share τ is flagged.",
        "The mentor has 20 tanh units on the loss, the loss minus λ₁ and the progress as a number. "
        "It has no LSTM or label input, which the authors' code leaves idle.",
        "The progress input keeps running after the burn-in, and the share of weights zeroed does "
        "not rise to 90% at the end.",
        "A mentor serves one run, and cannot be carried to other data.",
        *DEPARTURES,
    ),
    source="Checked against a description of the authors' code, google/mentornet.",
    passes=1.5,
    needs=(Need.TRUSTED,),
    judges_rows=True,
    paper_options=PAPER_OPTIONS,
)
