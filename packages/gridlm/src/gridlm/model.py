"""What an automaton runs: a rule, and the vocabulary that gives its tokens their text."""

from dataclasses import dataclass, field

from gridlm.rules import neighbourhoods
from gridlm.rules.network import Network
from gridlm.rules.rule import Rule
from gridlm.settings import Settings
from gridlm.tokens import Vocabulary


@dataclass(frozen=True)
class Model:
    """A rule and its vocabulary. `gridlm.load` opens a trained one.

    For a rule of your own, `settings` gives the grid's width and the corpus.
    """

    rule: Rule
    vocabulary: Vocabulary
    settings: Settings = field(default_factory=Settings)
    network: Network | None = None
    """The network behind the rule, if there is one."""

    @classmethod
    def of(cls, network: Network, vocabulary: Vocabulary) -> "Model":
        """The model that a network makes."""
        return cls(network.eval().rule(), vocabulary, network.settings, network)

    @property
    def smallest_side(self) -> int:
        """The side of the smallest grid that the rule can run on."""
        return neighbourhoods.smallest_side(self.rule.offsets.tolist(), self.rule.helical)
