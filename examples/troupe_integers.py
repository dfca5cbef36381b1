"""troupe on integers: step the actors by hand under a readout of your own, then model a sequence."""

import numpy as np
from sklearn.linear_model import RidgeClassifier

from troupe import Actors, Troupe

rolls = np.random.default_rng(0).integers(4, size=3000)  # of a four-sided die

# How far back do the moods remember? Ask a readout of our own for the roll of some steps ago.
actors = Actors(actors=100, moods=4, beta=0.85, seed=0)
moods, history = actors.home(), []
for roll in rolls:
    moods = actors.step(moods, roll)
    history.append(moods)
one_hot = np.eye(actors.moods)[np.array(history)].reshape(len(rolls), -1)

recall = {}
for delay in (0, 1, 2, 12):
    wanted = np.roll(rolls, delay)
    readout = RidgeClassifier().fit(one_hot[20:2500], wanted[20:2500])
    recall[delay] = readout.score(one_hot[2500:], wanted[2500:])
    print(f"{delay:2} steps ago: {recall[delay]:.0%} right")

# The estimator takes any integers too. These are the MIDI notes of a tune.
tune = [60, 60, 67, 67, 69, 69, 67, 65, 65, 64, 64, 62, 62, 60]
troupe = Troupe(actors=200, epochs=20).fit(tune * 50)
played = troupe.write(tune, length=len(tune), temperature=0)
print(played)
