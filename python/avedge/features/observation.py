"""What every stream hands to the classifier: one segment, embedded."""

from dataclasses import dataclass, replace

from avedge.arrays import Floats


@dataclass(frozen=True)
class Bag:
    """Local descriptors of one kind, which a codebook turns into one histogram."""

    descriptors: Floats  # [count, dimensions]
    votes: Floats  # [count, cells]: how much each descriptor counts in each cell, such as "the first half"


@dataclass(frozen=True)
class Observation:
    bags: dict[str, Bag]
    embeddings: Floats  # [steps, dimensions], in time order, for DTW
    start_s: float
    end_s: float
    quality: float  # from 1, a clean signal, to 0, one too noisy, dark or shaken to say anything

    def reversed(self) -> "Observation":
        """Played backwards it stands for something unrelated, from the same person in the same room."""
        bags = {name: Bag(bag.descriptors[::-1], bag.votes) for name, bag in self.bags.items()}
        return replace(self, bags=bags, embeddings=self.embeddings[::-1])
