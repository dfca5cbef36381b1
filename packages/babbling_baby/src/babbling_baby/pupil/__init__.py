"""The pupil: its network, how it speaks and learns, and the back end that runs it."""
