"""Writes the polynomials and constants of Kiln's vector math, and those of the gamma functions.

Each polynomial minimises the largest weighted error, found by the Remez exchange on a grid. Each
weight turns an error of the polynomial into the relative error of the function that uses it.

Usage: python tools/fit_polynomials.py  (needs mpmath and clang-format)
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp

Real = Any  # mpmath's numbers carry no type annotations
Function = Callable[[Real], Real]

SOURCE = Path(__file__).resolve().parent.parent / "src"
PRECISIONS = (24, 53)
GRID_POINTS = 600
TWO_OVER_PI_WORDS = 19

mp.prec = 256


@dataclass(frozen=True)
class Fit:
    """A function to approximate, with one interval and count of coefficients per precision."""

    name: str
    target: Function
    weight: Function
    intervals: tuple[tuple[float, float], tuple[float, float]]
    counts: tuple[int, int]


def both(low: float, high: float) -> tuple[tuple[float, float], tuple[float, float]]:
    return (low, high), (low, high)


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def odd_tail(
    name: str, function: Function, limit: float, counts: tuple[int, int], cubic: Real = None
) -> Fit:
    """Fits function(x) = x + x^3 P(x^2), or with `cubic`, x + cubic x^3 + x^5 P(x^2)."""
    power, known = (3, 0) if cubic is None else (5, cubic)
    return Fit(
        name,
        of_square(lambda x: (function(x) - x - known * x**3) / x**power),
        of_square(lambda x: x**power / function(x)),
        both(0, limit**2),
        counts,
    )


# The reduced arguments' ranges, with room for a quotient that rounds the wrong way.
EXP_RANGE = both(-0.3467, 0.3467)
MANTISSA_RANGE = both(-0.2929, 0.4143)
ANGLE_LIMIT = 0.793

FITS = (
    Fit(
        "exp",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: abs(r**2 / mp.expm1(r)),
        EXP_RANGE,
        (5, 10),
    ),
    Fit("exp2", lambda f: (2**f - 1) / f, lambda f: abs(f) / 2**f, both(-0.5, 0.5), (5, 11)),
    Fit(
        "log",
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: abs(f**2 / mp.log1p(f)),
        MANTISSA_RANGE,
        (8, 0),
    ),
    Fit(
        "log_ratio",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        of_square(lambda s: s**3 / (2 * mp.atanh(s))),
        both(0, 0.1716**2),
        (0, 7),
    ),
    odd_tail("log_wide", lambda w: 2 * mp.atanh(w / 2), 0.3432, (3, 8), cubic=mp.mpf(1) / 12),
    Fit("cbrt", lambda f: mp.cbrt(1 + f), lambda f: 1 / mp.cbrt(1 + f), MANTISSA_RANGE, (5, 5)),
    odd_tail("sin", mp.sin, ANGLE_LIMIT, (3, 6)),
    Fit(
        "cos",
        of_square(lambda r: (mp.cos(r) - 1) / r**2),
        of_square(lambda r: r**2 / mp.cos(r)),
        both(0, ANGLE_LIMIT**2),
        (4, 7),
    ),
    odd_tail("atan", mp.atan, 1, (8, 20)),
    odd_tail("tanh", mp.tanh, 0.625, (5, 11)),
    Fit(
        "erf",
        of_square(lambda x: mp.erf(x) / x - 1),
        of_square(lambda x: x / mp.erf(x)),
        both(0, 1),
        (6, 12),
    ),
    Fit(
        "erfc_root",
        lambda v: mp.root(mp.erfc(1 + v), 4),
        lambda v: 4 * mp.root(mp.erfc(1 + v), 4) ** 3,
        ((0, 3), (0, 5)),
        (8, 21),
    ),
)

DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)
ASYMPTOTIC_RANGE = both(0, 1 / 6**2)


def stirling_rest(x: Real) -> Real:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


GAMMA_FITS = (
    Fit(
        "lgamma_near",
        lambda y: mp.loggamma(2 + y) / y,
        lambda y: y / mp.loggamma(2 + y),
        both(-0.5, 0.5),
        (10, 19),
    ),
    Fit(
        "lgamma_far",
        of_square(lambda r: stirling_rest(1 / r) / r),
        of_square(lambda r: r / mp.loggamma(1 / r)),
        ASYMPTOTIC_RANGE,
        (3, 6),
    ),
    Fit(
        "digamma_near",
        lambda y: mp.digamma(1.5 + y) / (1.5 + y - DIGAMMA_ROOT),
        lambda y: (1.5 + y - DIGAMMA_ROOT) / mp.digamma(1.5 + y),
        both(-0.5, 0.5),
        (12, 23),
    ),
    Fit(
        "digamma_far",
        of_square(lambda r: (-mp.log(r) - r / 2 - mp.digamma(1 / r)) / r**2),
        of_square(lambda r: r**2 / mp.digamma(1 / r)),
        ASYMPTOTIC_RANGE,
        (3, 7),
    ),
)


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """The positions of `count` large errors of alternating sign, the largest among them."""
    peaks: list[int] = []
    for i, error in enumerate(errors):
        if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(fit: Fit, interval: tuple[float, float], count: int) -> tuple[list[Real], Real]:
    """The coefficients, lowest first, and the largest weighted error."""
    low, high = interval
    angles = ((i + mp.mpf(0.5)) / GRID_POINTS for i in range(GRID_POINTS))
    grid = [low + (high - low) * (1 - mp.cospi(angle)) / 2 for angle in angles]
    values = [fit.target(x) for x in grid]
    weights = [fit.weight(x) for x in grid]
    peaks = [(4 * k + 1) * GRID_POINTS // (4 * count + 3) for k in range(count + 1)]
    while True:
        rows = [
            [grid[i] ** power for power in range(count)] + [(-1) ** k / weights[i]]
            for k, i in enumerate(peaks)
        ]
        *coefficients, level = mp.lu_solve(rows, [values[i] for i in peaks])
        errors = [
            (mp.fdot(coefficients, (x**power for power in range(count))) - value) * weight
            for x, value, weight in zip(grid, values, weights, strict=True)
        ]
        worst = max(abs(error) for error in errors)
        if worst < 1.001 * abs(level):
            return coefficients, worst
        peaks = alternating_peaks(errors, count + 1)


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def literals(values: list[Real]) -> str:
    digits = (float(value).hex().split("p") for value in values)
    return ", ".join(f"{mantissa.rstrip('0')}p{exponent}" for mantissa, exponent in digits)


def definition(name: str, comment: str, lists: list[list[Real]]) -> str:
    rows = ", ".join(f"{{{len(values)}, {{{literals(values) or 0}}}}}" for values in lists)
    return f"// {comment}\nconst kiln_series_t kiln_{name}[2] = {{{rows}}};\n"


def polynomial(fit: Fit, precisions: tuple[int, int] = PRECISIONS) -> str:
    lists, errors = [], []
    for bits, interval, count in zip(precisions, fit.intervals, fit.counts, strict=True):
        coefficients, error = remez(fit, interval, count) if count else ([], None)
        lists.append([rounded(c, bits) for c in coefficients])
        if count:
            errors.append(f"2^{float(mp.log(error, 2)):.1f}")
    comment = f"Error before the coefficients are rounded: {' and '.join(errors)}."
    return definition(f"{fit.name}_series", comment, lists)


def parts(name: str, value: Real, *widths: tuple[int, ...]) -> str:
    """A constant as a sum of floats with the given numbers of bits, for each precision."""
    lists = []
    for bit_counts in widths:
        terms: list[Real] = []
        for bits in bit_counts:
            terms.append(rounded(value - sum(terms), bits))
        lists.append(terms)
    return definition(f"{name}_parts", f"Of {widths[0]} and {widths[1]} bits.", lists)


def two_over_pi() -> str:
    with mp.workprec(64 * TWO_OVER_PI_WORDS + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * TWO_OVER_PI_WORDS))
    words = ", ".join(f"{bits >> 64 * i & 2**64 - 1:#018x}" for i in range(TWO_OVER_PI_WORDS))
    return f"const uint64_t kiln_two_over_pi[KILN_TWO_OVER_PI_WORDS] = {{{words}}};\n"


def write(stem: str, *sections: str) -> None:
    path = SOURCE / f"{stem}.c"
    heading = f'// Written by tools/fit_polynomials.py.\n#include "{stem}.h"\n'
    path.write_text("\n".join([heading, *sections]))
    subprocess.run(["clang-format", "-i", path], check=True)


def main() -> None:
    write(
        "lower/math/coefficients",
        *(polynomial(fit) for fit in FITS),
        parts("ln2", mp.ln2, (15, 24), (42, 53)),
        parts("half_pi", mp.pi / 2, (24, 24, 24), (53, 53, 53)),
        parts("twelfth", mp.mpf(1) / 12, (24, 24), (53, 53)),
        two_over_pi(),
    )
    write(  # these are evaluated in f64 whatever the type
        "stablehlo/gamma_coefficients",
        *(polynomial(fit, (53, 53)) for fit in GAMMA_FITS),
        parts("digamma_root", DIGAMMA_ROOT, (53, 53), (53, 53)),
    )


if __name__ == "__main__":
    main()
