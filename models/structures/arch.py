"""The jack-arch joints of the paper's second case study, each as a short, stiff strip of deck."""

from dataclasses import replace

import numpy as np

from models.structures.decks import deck_structure, draw_girder
from models.structures.structure import GRAVITY, Roadway, Structure

EVENT_S = 1.6
AMBIENT_RATE_HZ = 1500.0


def arch_joint(seed: int = 0, joint: int = 0, group: int = 0) -> Structure:
    """Three tri-axial sensors (left, middle, right) at 375 Hz: A1x, A1y, A1z, A2x and so on.

    Joints of one `group` share a design and differ by a few per cent; groups are unlike.
    """
    design = np.random.default_rng([seed, 4, group])
    rng = np.random.default_rng([seed, 5, joint])
    road = Roadway(3.0, 8, 6, (0.3,), peak_vehicles_per_h=240, heavy_share=0.5, speed_m_s=17.0)
    first_hz = 14 * 2.2 ** ((0.382 * group + design.uniform(0, 0.05)) % 1)
    girder = draw_girder(design, road, design.uniform(3500, 5000), 3.0, first_hz)
    girder = replace(
        girder,
        bending_n_m2=girder.bending_n_m2 * rng.normal(1, 0.02),
        torsion_n_m2=girder.torsion_n_m2 * rng.normal(1, 0.02),
    )
    along = np.array([0.22, 0.46, 0.8])
    vertical = road.deflection(along, np.array([0.8, -0.6, 0.5]))
    # A point below the neutral axis moves sideways as the strip slopes and twists.
    slope = (road.deflection(along + 0.01, 0.0) - road.deflection(along - 0.01, 0.0)) / 0.06
    twist = road.deflection(along, 1.0) - road.deflection(along, 0.0)
    axes = np.stack([0.15 * slope, 0.15 * twist, vertical], axis=1)
    mounts = np.linalg.qr(np.eye(3) + rng.normal(0, 0.1, (3, 3, 3))).Q
    sensors = (mounts @ axes).reshape(9, -1)
    damping = design.uniform(0.015, 0.03, 5)
    strip = deck_structure("joint", seed * 1000 + joint, girder, sensors, 375.0, damping)
    return replace(
        strip,
        channels=tuple(f"A{number}{axis}" for number in (1, 2, 3) for axis in "xyz"),
        damping=damping[strip.frequencies_hz() < 150],
        ambient=6e-4,
        noise=4e-4,
        gravity=GRAVITY * mounts[:, :, 2].ravel(),
        damages={"crack": girder.bending_loss(0.3, rng.uniform(0.35, 0.65), 0.12)},
    )
