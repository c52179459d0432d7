"""What is particular to IBM's service: signing in, tagging jobs and finding them again."""

from typing import Any

from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2

from ketnet.devices.jobs import Job
from ketnet.errors import InputError

#: The most shots that IBM runs in one job.
JOB_SHOTS = 10_000_000


def real_backend(name: str) -> BackendV2:
    """The device of this name, through the account that Qiskit has saved."""
    import qiskit_ibm_runtime

    try:
        found = {
            device.name: device for device in qiskit_ibm_runtime.QiskitRuntimeService().backends()
        }
    except QiskitError as error:
        # The service's own message can quote the account, so only its kind is passed on.
        raise InputError(
            f"backend: could not sign in to IBM Quantum ({type(error).__name__}); save an "
            "account once with QiskitRuntimeService.save_account"
        ) from None
    if name not in found:
        raise InputError(f"backend: {name!r} is unknown. Your account has {', '.join(found)}")
    return found[name]


def takes_tags(sampler: Any) -> bool:
    """Whether a user's sampler, or None for the default one, is the runtime's."""
    return sampler is None or hasattr(_option(sampler, "environment"), "job_tags")


def send(backend: BackendV2, sampler: Any, job: Job, tag: str) -> Any:
    """Submit a job with a tag, by which it is found even if the service's reply is lost."""
    if sampler is None:
        import qiskit_ibm_runtime

        sampler = qiskit_ibm_runtime.SamplerV2(mode=backend)
    environment = sampler.options.environment
    own = environment.job_tags
    environment.job_tags = [*(own or ()), tag]
    try:
        return sampler.run(job.pubs, shots=job.shots)
    finally:
        environment.job_tags = own


def search(backend: Any, tag: str) -> list[Any]:
    """The jobs with this tag. The service looks in one instance of an account at a time."""
    return backend.service.jobs(job_tags=[tag], instance=getattr(backend, "_instance", None))


def settings(sampler: Any) -> bytes:
    """Those options of a runtime sampler that change its results."""
    groups = ("twirling", "dynamical_decoupling", "execution")
    return repr([_option(sampler, group) for group in groups]).encode()


def _option(sampler: Any, group: str) -> Any:
    return getattr(getattr(sampler, "options", None), group, None)
