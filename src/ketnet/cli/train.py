"""`ketnet train`."""

from ketnet.cli import backends, options
from ketnet.cli.output import ForceOption, OutOption


def train(
    inputs: options.Inputs,
    targets: options.Targets,
    out: OutOption,
    test_inputs: options.TestInputs = None,
    test_targets: options.TestTargets = None,
    validation: options.Validation = None,
    layout: options.Layout = None,
    normalize: options.Normalize = False,
    network: options.Network = None,
    widths: options.Widths = None,
    layers: options.Layers = None,
    start: options.Start = None,
    model: options.Model = None,
    epochs: options.Epochs = None,
    optimizer: options.Optimizer = None,
    learning_rate: options.LearningRate = None,
    batch_size: options.BatchSize = None,
    restarts: options.Restarts = None,
    seed: options.Seed = 0,
    graph: options.GraphFile = None,
    labelled: options.Labelled = None,
    vertices: options.Vertices = None,
    strategy: options.Strategy = None,
    backend: backends.Backend = None,
    shots: backends.Shots = None,
    sampler: backends.UseSampler = False,
    real: backends.Real = False,
    max_shots: backends.MaxShots = None,
    reuse_qubits: backends.ReuseQubits = False,
    resume: options.Resume = False,
    force: ForceOption = False,
) -> None:
    """Train a network on pairs of quantum states.

    Writes model.npz, history.csv, summary.json and report.html. Ctrl-C keeps the network so far.

    Example: `ketnet train --inputs in.txt --targets out.txt --widths 2-3-2 --out run`
    """
    from ketnet.cli import choices, run
    from ketnet.files.pairs import read_pairs
    from ketnet.training.task import Task

    run.check_run_folder(out, force, resume)
    sources = {
        "test_inputs": test_inputs,
        "test_targets": test_targets,
        "graph": graph,
        "labelled": labelled,
        "vertices": vertices,
    }
    data, test = read_pairs(inputs, targets, layout=layout, normalize=normalize, **sources)
    device = backends.device_from_options(
        backend,
        shots,
        sampler,
        real,
        max_shots,
        journal=out / "journal",
        seed=seed,
        reuse_qubits=reuse_qubits,
    )
    if model is None:
        net = choices.new_network(data, device, network, widths, layers, start, optimizer, seed)
    else:
        net = choices.saved_network(model, network, widths, layers, start)
    for pairs, names in (data, (inputs, targets)), (test, (test_inputs, test_targets)):
        if pairs is not None:
            net.check_states(pairs.inputs, names[0] or inputs, 0)
            net.check_states(pairs.targets, names[1] or targets, -1)
    data, held_out = choices.hold_out(data, validation, epochs, seed)
    if batch_size is None:
        batch_size = choices.batch_size(data, device, epochs, optimizer)
    if restarts is None:
        restarts = 1 if model else choices.restarts(net, data, device, batch_size)
    task = Task(
        net,
        data,
        test=test,
        validation=held_out,
        epochs=epochs,
        strategy=choices.strategy(strategy, data),
        device=device,
        batch_size=batch_size,
        restarts=restarts,
        seed=seed,
        **choices.optimizer(optimizer, learning_rate),
    )
    given = {"optimizer": optimizer or "adam", "shots": shots, "model": model}
    given |= {"inputs": inputs, "targets": targets, **sources}
    run.run(task, out, given | {"layout": layout, "normalize": normalize or None}, resume=resume)
