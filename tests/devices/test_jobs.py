"""Whatever fails, a fit ends with the results of an unbroken one, at the same price."""

import pickle
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import mock_service
import numpy as np
import pytest
import qiskit_ibm_runtime
from mock_service import PaidBackend, Service, fit

import ketnet as kn

PAIR, _ = kn.datasets.random_unitary(qubits=1, train=1, test=1, seed=0)
TINY = kn.CanDQNN([1, 1], seed=0)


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
        ({7: "too long"}, "job 7 ran out of device time"),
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
    layouts = [
        kn.devices.Noisy(PaidBackend(None, seed))
        .circuits(TINY, PAIR)[0]
        .layout.final_index_layout()
        for seed in (0, 1)
    ]
    assert layouts[0] != layouts[1]
    fit(tmp_path, checkpoint=False)
    assert_unbroken(fit(tmp_path, calibration=1, checkpoint=False), tmp_path)


def test_a_pending_job_that_cannot_be_looked_up_is_not_sent_again(tmp_path):
    service = Service(tmp_path / "service", {1: "offline"})

    def measure(**options):
        backend = PaidBackend(service=None)
        device = kn.devices.Sampler(
            backend, journal=tmp_path, sampler=service, retries=0, **options
        )
        return kn.mean_fidelity(TINY, PAIR, device)

    for message in ("failed 1 times", "cannot be looked up"):
        with pytest.raises(kn.DeviceError, match=message):
            measure()
    assert measure(retrieve=service.job) == measure()
    assert len(service.bills) == 1


def test_a_lost_reply_is_not_paid_for_twice_with_an_own_sampler(tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    def measure(backend, sampler):
        device = kn.devices.Sampler(backend, journal=sampler.folder / "journal", sampler=sampler)
        return kn.mean_fidelity(TINY, PAIR, device)

    ibm, other = (Service(tmp_path / name, {1: "unanswered"}) for name in ("ibm", "other"))
    ibm.sampler().options.environment.job_tags = ["mine"]
    assert measure(PaidBackend(ibm), ibm) == pytest.approx(kn.mean_fidelity(TINY, PAIR), abs=0.1)
    assert ibm.bills[0]["tags"][:1] == ibm.options.environment.job_tags == ["mine"]
    for message in ("the reply was lost; a job may have reached", "may have reached.*delete"):
        with pytest.raises(kn.DeviceError, match=message):
            measure(PaidBackend(service=None), other)
    assert len(ibm.bills) == len(other.bills) == 1


def test_the_journal_does_not_answer_for_other_sampler_options(tmp_path, capsys):
    service = Service(tmp_path / "service")
    own, seen = service.sampler(), []
    for twirl in (False, True, True):
        own.options.twirling.enable_gates = twirl
        device = kn.devices.Sampler(PaidBackend(service), journal=tmp_path, sampler=own)
        kn.mean_fidelity(TINY, PAIR, device)
        seen.append((len(service.bills), "reusing earlier jobs" in capsys.readouterr().err))
    assert seen == [(1, False), (2, False), (2, True)]


def test_the_runtime_encodes_a_job_for_a_real_backend(tmp_path):
    """Everything is the runtime's own but the service, which takes the request and stops there."""
    snapshot, service = kn.devices.backend("vigo"), Mock(qiskit_ibm_runtime.QiskitRuntimeService)
    backend = qiskit_ibm_runtime.IBMBackend(snapshot.configuration(), service, Mock(), "second")
    backend._properties, service.is_local = snapshot.properties(), False
    service._run.side_effect, service.jobs.return_value = ConnectionError, []
    for _ in range(2):
        device = kn.devices.Sampler(backend, 100, journal=tmp_path, mitigate=True, retries=0)
        with pytest.raises(kn.DeviceError, match="last with ConnectionError"):
            kn.mean_fidelity(TINY, PAIR, device)
    request = service._run.call_args_list[0].kwargs
    program = request["inputs"]["quantum_program"]
    assert (program["shots"], len(program["items"])) == (100, 3)
    service.jobs.assert_called_once_with(job_tags=request["options"]["job_tags"], instance="second")


def test_no_shots_are_spent_on_a_broken_gate(tmp_path):
    service = Service(tmp_path / "service")
    backend = PaidBackend(service)
    for known in backend.target["cx"].values():
        known.error = 1.0
    with pytest.raises(kn.InputError, match=r"cx on qubits \[\d, \d\].*broken"):
        kn.mean_fidelity(TINY, PAIR, kn.devices.Sampler(backend, journal=tmp_path))
    assert not service.bills


def test_a_real_device_and_its_budget_are_not_copied_to_another_process(tmp_path):
    device = kn.devices.Sampler(PaidBackend(Service(tmp_path / "service")), journal=tmp_path)
    with pytest.raises(kn.InputError, match="n_jobs=1"):
        pickle.dumps(device)
