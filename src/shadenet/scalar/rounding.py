"""Soft rounding: how training reads a value that will be stored as a whole number."""

from shadenet.scalar import expr as e
from shadenet.scalar.expr import Expr


def soft_round(x: Expr, sharpness: Expr) -> Expr:
    """Return a smooth staircase through the whole numbers. It is x at sharpness 0, and tends to round(x)."""
    middle = e.floor(x) + 0.5
    side = (x - middle) * 2
    return middle + side * e.sqrt((sharpness + 1) / (sharpness * side * side + 1)) * 0.5


def noisy_round(x: Expr, bits: Expr, deviation: Expr, sharpness: Expr) -> Expr:
    """Add nearly normal noise that is made from 32 random bits, and round softly."""
    total = e.to_float((bits & 1023) + ((bits >> 10) & 1023) + ((bits >> 20) & 1023))
    return soft_round(x + (total - 1534.5) / 512 * deviation, sharpness)
