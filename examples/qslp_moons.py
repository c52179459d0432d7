"""What the activation adds: the same neurons with and without a vote among copies."""

from sklearn.datasets import make_moons
from sklearn.model_selection import cross_val_score

import ketnet as kn

points, labels = make_moons(400, noise=0.15, random_state=0)
for copies in (1, 7):
    model = kn.QSLPClassifier(hidden_neurons=16, copies=copies, random_state=0)
    print(f"copies={copies}: accuracy {cross_val_score(model, points, labels).mean():.3f}")
