"""The simulated structures by name."""

from collections.abc import Callable

from models.structures.arch import arch_joint
from models.structures.decks import cable_stayed_bridge, random_deck
from models.structures.frame import iasc_asce_frame
from models.structures.structure import Structure

STRUCTURES: dict[str, Callable[[int], Structure]] = {
    "bridge": cable_stayed_bridge,
    "frame": iasc_asce_frame,
    "deck": random_deck,
    "joint": arch_joint,
}
