"""Whatever fails, a fit ends with the results of an unbroken one, at the same price."""

import signal
import subprocess
import sys
from pathlib import Path

import mock_service
import numpy as np
import pytest
from mock_service import PaidBackend, Service, fit

import ketnet as kn


def paid(folder):
    return [bill["shots"] for bill in Service(folder / "service").bills if bill["state"] == "DONE"]


@pytest.fixture(scope="module")
def assert_unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    expected = fit(folder)

    def compare(found, other):
        np.testing.assert_equal(found.history, expected.history)
        np.testing.assert_array_equal(found.network.parameters, expected.network.parameters)
        assert paid(other) == paid(folder)

    return compare


@pytest.mark.parametrize("fault", ["ERROR", "offline", "refused", "unanswered"])
def test_job_7_fails_once(fault, tmp_path, assert_unbroken):
    assert_unbroken(fit(tmp_path, {7: fault}), tmp_path)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (dict.fromkeys(range(7, 99), "ERROR"), "failed 4 times"),
        ({7: "CANCELLED"}, "job 7 was cancelled"),
        ({7: "empty"}, r"job 7: expected \(circuits, bits\)"),
    ],
)
def test_job_7_fails_for_good_and_the_fit_resumes(faults, message, tmp_path, assert_unbroken):
    with pytest.raises(kn.TrainingError, match=message) as caught:
        fit(tmp_path, dict(faults))
    assert caught.value.fit.epochs == 4
    assert (tmp_path / "checkpoint.npz").exists()
    assert_unbroken(fit(tmp_path), tmp_path)


def test_the_process_is_killed_with_a_job_pending(tmp_path, assert_unbroken):
    for faults in ({4: "killed while sending"}, {7: "killed while queued"}):
        script = f"import mock_service; mock_service.fit({str(tmp_path)!r}, {faults})"
        run = subprocess.run([sys.executable, "-c", script], cwd=Path(mock_service.__file__).parent)
        assert run.returncode == -signal.SIGKILL
        assert len(paid(tmp_path)) == max(faults)
    assert_unbroken(fit(tmp_path), tmp_path)


def test_the_journal_alone_replays_a_fit_after_a_new_calibration(tmp_path, assert_unbroken):
    data, _ = kn.datasets.random_unitary(qubits=1, train=1, test=1, seed=0)
    layouts = [
        kn.devices.Noisy(PaidBackend(None, seed))
        .circuits(kn.CanDQNN([1, 1], seed=0), data)[0]
        .layout.final_index_layout()
        for seed in (0, 1)
    ]
    assert layouts[0] != layouts[1]
    fit(tmp_path, checkpoint=False)
    assert_unbroken(fit(tmp_path, calibration=1, checkpoint=False), tmp_path)


def test_a_pending_job_that_cannot_be_looked_up_is_not_sent_again(tmp_path):
    data, _ = kn.datasets.random_unitary(qubits=1, train=1, test=1, seed=0)
    service = Service(tmp_path / "service", {1: "offline"})

    def measure(**options):
        backend = PaidBackend(service=None)
        device = kn.devices.Sampler(
            backend, journal=tmp_path, sampler=service, retries=0, **options
        )
        return kn.mean_fidelity(kn.CanDQNN([1, 1], seed=0), data, device)

    for message in ("failed 1 times", "cannot be looked up"):
        with pytest.raises(kn.devices.DeviceError, match=message):
            measure()
    assert measure(retrieve=service.job) == measure()
    assert len(service.bills) == 1
