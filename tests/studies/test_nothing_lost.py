"""Kills, full disks, torn rows, second processes and lost workers."""

import contextlib
import errno
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import ketnet as kn
from ketnet.cli import main
from ketnet.storage.archive import write_archive
from ketnet.studies import Store


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def batches(out):
    return {path: path.read_bytes() for path in out.glob("runs/*.npz")}


def assert_same_runs(out, reference):
    found, expected = (
        pd.read_csv(folder / "results.csv").sort_values("id", ignore_index=True)
        for folder in (out, reference)
    )
    pd.testing.assert_frame_equal(found, expected, atol=1e-8, rtol=0)
    curves = [dict(Store(folder).curves(found.id, "loss")) for folder in (out, reference)]
    np.testing.assert_allclose(*([each[run] for run in found.id] for each in curves), atol=1e-8)


@contextlib.contextmanager
def started(*arguments, cwd=None):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], cwd=cwd) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_second_process_is_refused_and_a_killed_sweep_resumes(study_file, tmp_path, capsys):
    study, out = study_file(repeats=300), tmp_path / "out"
    with started("ketnet", "sweep", study, "--out", out) as process:
        wait_for(lambda: (out / "runs" / "000003.npz").exists() or process.poll() is not None)
        process.send_signal(signal.SIGSTOP)
        assert main(["sweep", str(study), "--out", str(out)]) == 2
        assert "another sweep is writing" in capsys.readouterr().err
    assert process.returncode == -signal.SIGKILL
    survivors = batches(out)
    assert 3 <= len(survivors) < 150

    kn.sweep(study, out=out)
    kn.sweep(study, out=tmp_path / "unbroken")
    assert_same_runs(out, tmp_path / "unbroken")
    assert survivors.items() <= batches(out).items()
    assert len(batches(out)) == 150


@pytest.mark.parametrize("keep", [0, 10, -400, -30, -1])
def test_a_half_written_table_is_mended(study_file, tmp_path, keep):
    out = tmp_path / "out"
    kn.sweep(study_file(), out=out)
    whole, stored = (out / "results.csv").read_bytes(), batches(out)
    (out / "results.csv").write_bytes(whole[:keep])
    kn.sweep(study_file(), out=out)
    assert (out / "results.csv").read_bytes() == whole
    assert batches(out) == stored
    assert {path.name for path in out.iterdir()} == {"results.csv", "runs"}


def test_an_edited_table_is_kept_aside(study_file, tmp_path):
    table = tmp_path / "out" / "results.csv"
    kn.sweep(study_file(), out=table.parent)
    whole = table.read_bytes()
    table.write_bytes(edited := whole.replace(b",", b";") + b"my notes\n")
    kn.sweep(study_file(), out=table.parent)
    assert table.read_bytes() == whole
    assert table.with_name("results.old1.csv").read_bytes() == edited


@contextlib.contextmanager
def full_while_appending(monkeypatch):
    """The system refuses to grow any file past a size that only the table reaches."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextlib.contextmanager
def full_while_storing(monkeypatch):
    room = iter(range(5))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        yield


@pytest.mark.parametrize("full_disk", [full_while_appending, full_while_storing])
def test_a_full_disk_loses_no_stored_run(study_file, tmp_path, monkeypatch, capsys, full_disk):
    study, out = study_file(repeats=80), tmp_path / "out"
    kn.sweep(study, out=tmp_path / "unbroken")
    with full_disk(monkeypatch):
        assert main(["sweep", str(study), "--out", str(out)]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    survivors = batches(out)
    assert 0 < len(survivors) < 40
    kn.sweep(study, out=out)
    assert_same_runs(out, tmp_path / "unbroken")
    assert survivors.items() <= batches(out).items()
    assert len(batches(out)) == 40


def test_damaged_and_newer_batches_are_refused(study_file, tmp_path):
    kn.sweep(study_file(), out=tmp_path / "out")
    batch = tmp_path / "out" / "runs" / "000002.npz"
    batch.write_bytes(batch.read_bytes()[:-200])
    with pytest.raises(kn.InputError, match=r"000002\.npz is truncated.*delete that file"):
        kn.sweep(study_file(), out=tmp_path / "out")
    write_archive(batch, {"format": "ketnet-runs", "version": 99}, {})
    with pytest.raises(kn.InputError, match="upgrade ketnet"):
        kn.sweep(study_file(), out=tmp_path / "out")
    batch.unlink()
    assert list(kn.sweep(study_file(), out=tmp_path / "out").status) == ["ok"] * 8


def test_the_folder_of_another_command_is_left_alone(study_file, tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    assert main(["sweep", str(study_file()), "--out", str(tmp_path)]) == 2
    assert "choose another folder" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_an_unreachable_scheduler_is_a_clear_error(study_file, tmp_path, capsys):
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
    out = tmp_path / "out"
    assert main(["sweep", str(study_file()), "--out", str(out), "--scheduler", address]) == 2
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
    assert not out.exists()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(study_file, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    # All paths are relative to a folder that the workers are not in.
    monkeypatch.chdir(tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    train, test = kn.datasets.random_unitary(1, 3, 3)
    np.savez("states.npz", a=train.inputs, b=train.targets, c=test.inputs, d=test.targets)
    names = zip(["inputs", "targets", "test_inputs", "test_targets"], "abcd", strict=True)
    files = '"files"' + "".join(f'\n{name} = "states.npz:{key}"' for name, key in names)
    built_in = '"random_unitary"\nqubits = 1\ntrain = 3\ntest = 3'
    study = study_file(repeats=200, replace=(built_in, files)).name

    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    card = elsewhere / "scheduler.json"
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:

        def dask(*arguments):
            return stack.enter_context(started("dask", *arguments, *loopback, cwd=elsewhere))

        dask("scheduler", "--port", 0, "--scheduler-file", card)
        wait_for(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        workers = [dask("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=200)
        sweep = pool.submit(kn.sweep, study, out="cluster", scheduler=address)
        wait_for(lambda: os.path.exists("cluster/runs/000010.npz") or sweep.done())
        workers[0].kill()
        assert not sweep.done(), sweep.exception()
        assert list(sweep.result(timeout=200).status) == ["ok"] * 400
        assert len(client.nthreads()) == 1

    kn.sweep(study, out="local")
    assert_same_runs(tmp_path / "cluster", tmp_path / "local")
    assert not (elsewhere / "cluster").exists()
