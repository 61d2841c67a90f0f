"""Uses SciPy's C++, Fortran and LAPACK code. Results are rounded, as nodes differ in the last bits."""

import numpy
from scipy import fft, linalg, sparse, spatial, special


def rounded(values):
    return [f"{value:.8g}" for value in numpy.ravel(values).tolist()]


def work(number):
    random = numpy.random.RandomState(number)
    points, values = random.rand(20, 3), random.rand(4) + 0.5
    matrix = points[:3] + 3 * numpy.eye(3)
    numpy.testing.assert_allclose(special.gamma(values + 1), values * special.gamma(values))
    functions = (special.gammaln, special.erfc, special.j0, special.digamma, special.lambertw)
    return [
        [rounded(function(values)) for function in functions],
        rounded(special.loggamma(values + 1e9j)),
        rounded(special.betainc(2, 3, values / 2)),
        rounded(linalg.expm(matrix)),
        rounded(fft.dct(values)),
        rounded((sparse.csr_matrix(matrix) @ sparse.csr_matrix(matrix)).toarray()),
        spatial.cKDTree(points).query(points[0], 4)[1].tolist(),
    ]
