"""The registry of covariance shapes: scikit-learn's four names, and mclust's 14 codes."""

from mixtura.families.constraints import Constraint
from mixtura.families.rotations import Rotated

SHAPES: dict[str, Constraint] = {
    "full": Constraint("VVV", compact=True),
    "tied": Constraint("EEE", compact=True),
    "diag": Constraint("VVI", compact=True),
    "spherical": Constraint("VII", compact=True),
    "EII": Constraint("EII"),
    "VII": Constraint("VII"),
    "EEI": Constraint("EEI"),
    "VEI": Constraint("VEI"),
    "EVI": Constraint("EVI"),
    "VVI": Constraint("VVI"),
    "EEE": Constraint("EEE"),
    "VEE": Constraint("VEE"),
    "EVE": Rotated("EVE"),
    "VVE": Rotated("VVE"),
    "EEV": Rotated("EEV"),
    "VEV": Rotated("VEV"),
    "EVV": Constraint("EVV"),
    "VVV": Constraint("VVV"),
}
CODES = [name for name, shape in SHAPES.items() if not shape.compact]
