# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: NumPy steps a wave equation with Fourier transforms of whole arrays."""

import numpy as np

SIZE = 512
STEPS = 1_500


def advance(height, previous, stiffness, waves):
    curvature = np.fft.irfft2(np.fft.rfft2(height) * waves)
    curvature *= stiffness
    curvature += height
    curvature += height
    curvature -= previous
    return curvature


def main():
    y, x = np.ogrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    waves = -(np.fft.fftfreq(SIZE)[:, None] ** 2 + np.fft.rfftfreq(SIZE) ** 2)
    stiffness = 2 + np.cos(np.pi * x) * np.cos(np.pi * y)
    height = previous = np.exp(-80 * (x**2 + y**2))
    for _ in range(STEPS):
        height, previous = advance(height, previous, stiffness, waves), height
    print(height.std())


if __name__ == "__main__":
    main()
