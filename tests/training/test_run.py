import copy
from itertools import pairwise

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector
from torch.utils._python_dispatch import TorchDispatchMode

from labelsieve._utils.errors import InputError
from labelsieve.training import Clock, Stage
from labelsieve.training.checkpoints import Checkpoints
from labelsieve.training.recipe import OPTIMISERS
from labelsieve.training.schedules import SCHEDULES
from labelsieve.training.sources import InMemory


def train(run, kind=Stage, **changes):
    with run.seeded():
        return run.train(kind(run), **changes)


def state(network):
    return torch.cat([value.flatten().float().cpu() for value in network.state_dict().values()])


def test_the_best_epochs_weights_come_back_and_the_last_are_kept(make_run):
    seen = []
    run = make_run(epochs=15, monitor=lambda _, stage: seen.append(state(stage.net)) or {})
    stage = train(run)
    scores = [record["validation_accuracy"] for record in run.history]
    (chosen,) = [i for i, record in enumerate(run.history) if record.get("chosen")]
    assert scores[chosen] == max(scores) > scores[-1]
    assert torch.equal(state(stage.net), seen[chosen])
    assert torch.equal(state(stage.last[0]), seen[-1])


@pytest.mark.parametrize("settings, changes", [({"validation": 0.0}, {}), ({}, {"select": False})])
def test_without_selection_the_last_epoch_stays(make_run, settings, changes):
    run = make_run(epochs=8, **settings)
    stage = train(run, **changes)
    assert run.history[-1]["chosen"]
    assert torch.equal(state(stage.net), state(stage.last[0]))


def test_each_epoch_visits_every_training_row_once_and_no_validation_row(make_run):
    visits = []

    class Counting(Stage):
        def loss(self, batch):
            visits.extend(batch.rows.positions[batch.index].tolist())
            return super().loss(batch)

    run = make_run(epochs=2)
    train(run, Counting)
    assert sorted(visits) == sorted(2 * run.rows.positions.tolist())
    assert len(run.validation) == 50 and not set(visits) & set(run.validation.positions.tolist())


@pytest.mark.parametrize("epochs", [3, 300])
def test_the_learning_rate_runs_its_whole_course_at_any_length(make_run, epochs):
    rates = []

    class Recording(Stage):
        def update(self, batch, optimisers):
            rates.append(optimisers[0].param_groups[0]["lr"])
            return torch.zeros(())

    train(make_run(epochs=epochs, batch_size=20, learning_rate=1.0, validation=0.0), Recording)
    assert rates[0] == pytest.approx(0.1)
    assert rates[len(rates) // 10] == max(rates) == pytest.approx(1.0)
    assert 0 < rates[-1] < 0.05


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules_stay_positive_and_fall_after_their_peak(name):
    factors = [SCHEDULES[name](step / 1000) for step in range(1000)]
    assert min(factors) > 0 and max(factors) == pytest.approx(1)
    assert all(later <= earlier for earlier, later in pairwise(factors[100:]))


@pytest.mark.parametrize("epochs, share, first", [(3, 0.05, 1), (3, 0.95, 2), (300, 0.05, 15)])
def test_a_warm_up_has_epochs_on_both_sides(epochs, share, first):
    assert not Clock(first - 1, epochs).after(share) and Clock(first, epochs).after(share)
    assert Clock(0, epochs).ramp(share) == 0 and Clock(epochs, epochs).ramp(share) == 1


def test_divergence_is_an_error_that_names_the_cure(make_run):
    with pytest.raises(InputError, match=r"diverged in epoch 1.*Lower learning_rate"):
        train(make_run(optimiser="sgd", learning_rate=1e15))


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_parameter_may_join_the_training_late(make_run, optimiser):
    class Late(Stage):
        def __init__(self, run):
            super().__init__(run)
            self.late = torch.nn.Parameter(torch.zeros(()))

        def loss(self, batch):
            return super().loss(batch) + (self.late if self.clock.epoch else 0)

    assert train(make_run(optimiser=optimiser), Late).late < 0


def test_a_stage_may_change_the_augmentation(make_run):
    unchanged = []

    class Looking(Stage):
        def loss(self, batch):
            unchanged.append(torch.equal(batch.x, batch.plain))
            return super().loss(batch)

    run = make_run(epochs=1, batch_size=200, augmentation="jitter")
    train(run, Looking, augmentation="none")
    train(run, Looking)
    assert unchanged == [True, False]


def test_an_image_augmentation_is_refused_for_features(make_run):
    with pytest.raises(InputError, match="crop is for images"):
        make_run(augmentation="crop")


def test_more_steps_read_no_more_values_back_from_the_device(make_run, pictures, device):
    class Reads(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
            if function is torch.ops.aten.index.Tensor:
                self.count += any(i is not None and i.dtype == torch.bool for i in args[1])
            else:
                self.count += bool(waits & set(function.tags))
            return function(*args, **kwargs or {})

    class BothViews(Stage):
        def loss(self, batch):
            return super().loss(batch) + cross_entropy(self.net(batch.strong()), batch.y)

    counts = []
    for size in (72, 24):
        source = InMemory(torch.tensor(pictures[0]), device)
        run = make_run(source, pictures[1], "cnn", augmentation="crop-flip-cutout")
        with Reads() as reads:
            train(run, BothViews, epochs=1, batch_size=size)
        counts.append(reads.count)
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("optimiser", ["adamw", "nesterov"])
def test_images_are_learnt_and_a_killed_run_resumes_exactly(
    make_run, pictures, device, optimiser, tmp_path
):
    def run(**extras):
        source = InMemory(torch.tensor(pictures[0]), device)
        settings = {"augmentation": "crop-flip", "optimiser": optimiser, "learning_rate": 0.01}
        return make_run(source, pictures[1], "cnn", epochs=4, batch_size=12, **settings | extras)

    def kill(_, stage):
        if stage.clock.epoch == 2:
            raise KeyboardInterrupt
        return {}

    def count(_, stage):
        trained.append(stage.clock.epoch)
        return {}

    whole, trained, checkpoints = train(run()), [], Checkpoints(tmp_path, "same", 0)
    with pytest.raises(KeyboardInterrupt):
        train(run(checkpoints=checkpoints, monitor=kill))
    resumed = train(run(checkpoints=checkpoints, monitor=count))
    assert trained == [2, 3]
    assert torch.equal(state(resumed.net), state(whole.net))
    assert torch.equal(state(resumed.last[0]), state(whole.last[0]))
    assert whole.run.validation_accuracy(whole) > 0.9


def test_a_run_leaves_torchs_settings_and_generator_alone(make_run):
    before = torch.get_rng_state()
    train(make_run())
    assert torch.equal(before, torch.get_rng_state())
    assert not torch.backends.cudnn.deterministic


@pytest.fixture
def graphs(monkeypatch):
    """Compiles as far as the traced backward pass, which is what refuses second derivatives."""
    from labelsieve.networks import network

    traced = []

    def backend(graph, inputs):
        traced.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    function = torch.compile(network.body_features, backend=backend)
    monkeypatch.setattr(network, "_compiled_features", lambda: function)
    yield traced
    torch.compiler.reset()


def test_compiling_changes_neither_the_result_nor_the_names(make_run, graphs):
    eager = train(make_run())
    assert not graphs
    compiled = train(make_run(compile="always"))
    assert graphs and not compiled.net.compiled and not compiled.last[0].compiled
    assert list(compiled.state_dict()) == list(eager.state_dict())
    assert torch.allclose(state(copy.deepcopy(compiled.net)), state(eager.net), atol=1e-5)


def test_second_order_steps_work_when_compiling_is_asked_for(make_run, graphs):
    class Penalised(Stage):
        def loss(self, batch):
            slopes = torch.autograd.grad(super().loss(batch), self.parameters(), create_graph=True)
            return parameters_to_vector([slope.contiguous() for slope in slopes]).square().sum()

    run = make_run(compile="always")
    train(run, Penalised)
    assert not graphs and run.history[-1]["loss"] < run.history[0]["loss"]


def test_compiled_training_on_cuda_learns(make_run, pictures):
    if not torch.cuda.is_available():
        pytest.skip("this machine has no cuda device")
    source = InMemory(torch.tensor(pictures[0]), torch.device("cuda"))
    run = make_run(source, pictures[1], "cnn", epochs=8, batch_size=12, compile="always")
    assert run.validation_accuracy(train(run)) > 0.9
