import numpy as np

from spectralift import Cube
from spectralift.analysis.libraries import with_endmembers


def materials(nm):
    return 0.4 + 0.3 * np.sin(nm / np.array([[90], [150], [400]]))


def test_a_library_is_resampled_to_the_bands_that_it_shares_with_a_cube():
    own, wanted = np.r_[455:1300:7, 1500:2400:9], np.arange(400, 2451, 10)
    library = Cube.from_array(materials(own), "table", wavelengths=own)
    cube = Cube.from_array(np.ones((2, 2, len(wanted))), wavelengths=wanted, bad_bands=[20])
    kept, endmembers = with_endmembers(cube, library)
    assert set(kept.info.wavelengths) == {*range(460, 1291, 10), *range(1500, 2391, 10)} - {600}
    np.testing.assert_allclose(endmembers.T, materials(np.array(kept.info.wavelengths)), atol=1e-3)
