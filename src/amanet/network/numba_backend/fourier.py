"""A real Fourier transform of SIZE points in each lane, unrolled at compile time.

A spectrum is a tile (BINS, 2) of real and imaginary parts. Neither direction divides by SIZE.
"""

import cmath
from typing import Any, NamedTuple

from amanet.network.numba_backend.simd import Tile, define_intrinsic, make_constant

SIZE = 64
BINS = SIZE // 2 + 1
# These flags let LLVM eliminate multiplications by zero and one, and fuse the others.
_FLAGS = ("nnan", "ninf", "nsz", "contract")


class _Complex(NamedTuple):
    builder: Any
    real: Any
    imag: Any

    def add(self, other: _Complex) -> _Complex:
        real = self.builder.fadd(self.real, other.real, flags=_FLAGS)
        return _Complex(self.builder, real, self.builder.fadd(self.imag, other.imag, flags=_FLAGS))

    def multiply(self, factor: complex) -> _Complex:
        def scale_value(value: Any, weight: float) -> Any:
            return self.builder.fmul(value, make_constant(round(weight, 12)), flags=_FLAGS)

        direct = scale_value(self.real, factor.real), scale_value(self.imag, factor.real)
        crossed = scale_value(self.imag, -factor.imag), scale_value(self.real, factor.imag)
        return _Complex(self.builder, *direct).add(_Complex(self.builder, *crossed))

    def conjugate(self) -> _Complex:
        return self._replace(imag=self.builder.fneg(self.imag, flags=_FLAGS))


def _emit_rfft(samples: list[_Complex]) -> list[_Complex]:
    size = len(samples)
    if size == 1:
        return samples
    spectrum = {}
    for k, (even, odd) in enumerate(zip(_emit_rfft(samples[::2]), _emit_rfft(samples[1::2]), strict=True)):
        rotated = odd.multiply(cmath.exp(-2j * cmath.pi * k / size))
        spectrum[k] = even.add(rotated)
        spectrum[size // 2 - k] = even.add(rotated.multiply(-1)).conjugate()
    return [spectrum[k] for k in range(size // 2 + 1)]


def _emit_irfft(spectrum: list[_Complex], size: int) -> list[_Complex]:
    if size == 1:
        return spectrum
    evens, odds = [], []
    for k in range(size // 4 + 1):
        mirrored = spectrum[size // 2 - k].conjugate()
        evens.append(spectrum[k].add(mirrored))
        odds.append(spectrum[k].add(mirrored.multiply(-1)).multiply(cmath.exp(2j * cmath.pi * k / size)))
    halves = zip(_emit_irfft(evens, size // 2), _emit_irfft(odds, size // 2), strict=True)
    return [sample for pair in halves for sample in pair]


@define_intrinsic(lambda samples: Tile(BINS, 2))
def rfft(builder: Any, tile: Tile, samples: Any) -> Any:
    spectrum = _emit_rfft([_Complex(builder, samples(row, 0), make_constant(0.0)) for row in range(SIZE)])
    return [part for value in spectrum for part in (value.real, value.imag)]


@define_intrinsic(lambda spectrum: Tile(SIZE, 1))
def irfft(builder: Any, tile: Tile, spectrum: Any) -> Any:
    bins = [_Complex(builder, spectrum(row, 0), spectrum(row, 1)) for row in range(BINS)]
    return [sample.real for sample in _emit_irfft(bins, SIZE)]
