"""Uses glibc's mathematics, BLAS, the FFT and C++ sorting. Results are rounded, as nodes differ in the last bits."""

import cmath

import numpy

# An old glibc gets the inverse functions wrong for very large and very small numbers.
COMPLEX = numpy.array([1e9, 1e-20, 1e200, 0.5 - 1e-9j, -3 + 4j, 1e-8j])
INVERSES = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arcsinh": "asinh", "arctanh": "atanh"}


def rounded(values):
    return [f"{value:.9g}" for value in numpy.ravel(values).tolist()]


def check_complex_functions():
    for name, own in INVERSES.items():
        expected = [getattr(cmath, own)(value) for value in COMPLEX]
        numpy.testing.assert_allclose(getattr(numpy, name)(COMPLEX), expected, rtol=1e-12, err_msg=name)


def work(number):
    random = numpy.random.RandomState(number)
    matrix, values = random.rand(6, 6) + 6 * numpy.eye(6), random.rand(6) + 0.5
    solution = numpy.linalg.solve(matrix, values)
    numpy.testing.assert_allclose(matrix @ solution, values)
    return [
        rounded(solution),
        rounded(numpy.linalg.svd(matrix, compute_uv=False)),
        rounded(abs(numpy.fft.rfft(values))),
        [rounded(function(values)) for function in (numpy.exp, numpy.log, numpy.sin, numpy.cbrt, numpy.arcsinh)],
        [rounded(getattr(numpy, name)(COMPLEX)) for name in INVERSES],
        numpy.unique(random.randint(0, 20, 30)).tolist(),
        numpy.array(["1.5", "-2e-300"]).astype(float).tolist(),
    ]
