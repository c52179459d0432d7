"""Rehearse on a device's simulated noise, then fine-tune from shots.

The device here is a snapshot of IBM's Casablanca, sampled in Aer. For a real one, use
`kn.devices.backend(NAME, real=True)`. Needs `pip install 'ketnet[qiskit]'`.
"""

import ketnet as kn

train, test = kn.datasets.random_unitary(qubits=2, train=4, test=20, seed=0)
backend = kn.devices.backend("fake_casablanca")

# No calibration matches its device exactly, so this rehearsal has error rates that are 30 % off.
noisy = kn.devices.Noisy(backend, scale=1.3)
rehearsal = kn.train(kn.CanDQNN([2, 2], seed=0), train, device=noisy, restarts=8)
print(f"Rehearsal: test fidelity {kn.mean_fidelity(rehearsal.network, test, noisy):.3f}")

sampler = kn.devices.Sampler(backend, shots=1024, max_shots=500_000)
fit = kn.train(rehearsal.network, train, test=test, device=sampler, epochs=2, learning_rate=0.01)
print(f"Fine-tuned on {sampler.label}:")
print(f"  test fidelity  {fit.history['test_fidelity'][-1]:.3f}")
print(f"  identity cost  {fit.history['identity_fidelity'][-1]:.3f}")
print(f"  shots spent    {sampler.shots_spent:,}")
