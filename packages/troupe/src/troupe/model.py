"""A troupe as an estimator in scikit-learn's manner: fit it to a text, score another, write a third."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from shared.errors import require, require_range
from shared.runs.config import FORMAT_VERSION, read_config
from shared.runs.snapshot import Snapshot, damaged
from troupe import ensemble
from troupe.alphabet import Alphabet, Symbols
from troupe.dynamics import companies
from troupe.ensemble import Ensemble
from troupe.features import off_home
from troupe.linear import Linear, log_softmax
from troupe.settings import COMMAND, Recipe
from troupe.streams import LANES

BEST = "troupe.safetensors"
FEWEST_SYMBOLS = 100


class Troupe:
    """`recipe` takes any field of `troupe.settings.Recipe`, such as actors, moods or alphabet."""

    alphabet_: Alphabet
    ensemble_: Ensemble

    def __init__(self, beta: float = 0.9, readout: str = "logistic", seed: int = 0, **recipe: Any) -> None:
        self.beta, self.readout, self.seed = beta, readout, seed
        vars(self).update(asdict(Recipe()))
        self.set_params(**recipe)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_")}

    def set_params(self, **params: Any) -> Self:
        for name in params:
            require(name in self.get_params(), f"Troupe has no parameter {name!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        usual = Troupe().get_params()
        return f"Troupe({', '.join(f'{k}={v!r}' for k, v in self.get_params().items() if v != usual[k])})"

    def _recipe(self) -> Recipe:
        require_range(self, "beta", 0, 1)
        require(self.readout in ("ridge", "logistic"), f"readout must be ridge or logistic, not {self.readout}")
        return Recipe(**{field.name: getattr(self, field.name) for field in fields(Recipe)})

    def _encode(self, text: str) -> Symbols:
        require(hasattr(self, "ensemble_"), "this Troupe is not fitted yet")
        require(text, "the text is empty")
        return self.alphabet_.encode(text)

    def fit(self, text: str, validation: str | None = None) -> Self:
        """Ridge takes its temperature from `validation`, or else from the text's last 5%, held out."""
        recipe = self._recipe()
        if not validation and self.readout == "ridge":
            text, validation = text[: len(text) * 19 // 20], text[len(text) * 19 // 20 :]
        require(len(text) >= FEWEST_SYMBOLS, f"the text is too short: a troupe needs {FEWEST_SYMBOLS} characters")
        alphabet = Alphabet.fit(text, recipe.alphabet)
        stages = companies(recipe, self.beta, self.seed)
        ensemble.check_memory(stages[0].features, len(stages), len(alphabet), [self.readout])
        train, val = alphabet.encode(text).ids, alphabet.encode(validation or " ").ids
        fitted = ensemble.fit(stages, [self.readout], train, val, len(alphabet), recipe, self.seed)
        self.alphabet_, self.ensemble_ = alphabet, fitted[self.readout]
        return self

    def transform(self, text: str) -> sparse.csr_array:
        """The off-home moods [symbols, features] from which each symbol of a text is predicted."""
        ids = self._encode(text).ids
        return off_home(self.ensemble_.stages, ids, self.ensemble_.recipe)

    def predict_proba(self, text: str) -> np.ndarray:
        """Each symbol's distribution [symbols, alphabet] given those before it, in the order of `alphabet_.codes`."""
        ids = self._encode(text).ids
        probabilities = np.empty((len(ids), len(self.alphabet_)), np.float32)
        for places, logits in self.ensemble_.logits(ids):
            probabilities[places] = np.exp(log_softmax(logits))
        return probabilities

    def bits_per_character(self, text: str) -> float:
        symbols = self._encode(text)
        return self.ensemble_.bits_per_character(symbols)

    def score(self, text: str) -> float:
        """Minus the bits per character, so that higher is better."""
        return -self.bits_per_character(text)

    def write(self, prompt: str = "", length: int = 400, temperature: float = 0.8, seed: int = 0) -> str:
        """The prompt as the troupe hears it, and `length` more symbols."""
        self._encode(" ")
        require(0 <= temperature < np.inf, f"--temperature must be at least 0, not {temperature}")
        require(min(length, seed) >= 0, "--length and --seed must be at least 0")
        fitted, rng = self.ensemble_, np.random.default_rng(seed)
        states = [stage.start() for stage in fitted.stages]
        ids = self.alphabet_.encode_prompt(prompt).tolist()
        new = ([0] * fitted.recipe.washout + ids)[-fitted.recipe.washout - fitted.recipe.stretch :] or [0]
        for _ in range(length):
            heard, wanted = (np.repeat(np.array(new, np.uint8)[:, None], LANES, 1), np.zeros((len(new), LANES), bool))
            wanted[-1, 0] = True
            parts = zip(fitted.stages, states, fitted.linears, strict=True)
            logits = np.mean([linear.logits(stage.hear(state, heard, wanted))[0] for stage, state, linear in parts], 0)
            new = [int(np.argmax(logits[:-1] + temperature * rng.gumbel(size=len(logits) - 1)))]
            ids += new
        return self.alphabet_.decode(ids)

    def snapshot(self) -> Snapshot:
        """Wiring and keys are stored, so the troupe outlives any change in NumPy's random streams."""
        self._encode(" ")
        arrays: dict[str, np.ndarray] = {}
        for number, (stage, linear) in enumerate(zip(self.ensemble_.stages, self.ensemble_.linears, strict=True)):
            parts = {name: getattr(stage, name) for name in ("wiring", "keys")}
            parts |= {"weights": linear.matrix, "bias": linear.bias[: linear.symbols]}
            arrays |= {f"{number}/{name}": array for name, array in parts.items()}
        state = {"format_version": FORMAT_VERSION, "params": self.get_params(), "alphabet": asdict(self.alphabet_)}
        return Snapshot(arrays, state)

    def save(self, path: Path | str) -> None:
        self.snapshot().save(Path(path).expanduser())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Open a saved troupe, or the best one of a sweep's folder."""
        path = Path(path).expanduser()
        if not path.is_file():
            read_config(path / "config.json", COMMAND)
            path = path / BEST
        saved = Snapshot.load(path)
        with damaged(path):
            require(saved.state["format_version"] <= FORMAT_VERSION, f"{path} has a newer format: upgrade oddlm")
            troupe, alphabet = cls(**saved.state["params"]), saved.state["alphabet"]
            troupe.alphabet_ = Alphabet(tuple(alphabet.pop("codes")), **alphabet)
            stages, linears = companies(troupe._recipe(), troupe.beta, troupe.seed), []
            for number, stage in enumerate(stages):
                arrays = saved.under(f"{number}/")
                stage.wiring[:], stage.keys[:] = arrays["wiring"] % stage.size, arrays["keys"]
                linears.append(
                    Linear.of(arrays["weights"].reshape(stage.features, len(troupe.alphabet_)), arrays["bias"])
                )
        troupe.ensemble_ = Ensemble(stages, linears, troupe._recipe())
        return troupe
