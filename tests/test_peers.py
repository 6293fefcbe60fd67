"""Agreement with the programs that users come from. It needs those of tests/peers.txt."""

import numpy as np
import pytest
from launcher import error, result, write
from scans import disc_sinogram, even, write_sinogram
from stripes import striped


def test_sirt_is_astra_s():
    astra = pytest.importorskip("astra")
    sinogram = disc_sinogram(even(90), 128)
    write_sinogram("scan.h5", sinogram, even(90))
    detector = astra.create_proj_geom("parallel", 1.0, 128, np.radians(even(90)))
    projector = astra.create_projector("linear", detector, astra.create_vol_geom(128, 128))
    theirs = astra.create_reconstruction("SIRT", projector, sinogram, 20)[1]
    difference = error(result("recon scan.h5 --center 63.5 --method sirt --iterations 20")[0], theirs)
    print(f"difference {difference:.1e}")
    assert difference < 3e-5  # ASTRA steps along its rays in float32


@pytest.mark.parametrize("method", ["sorting", "all"])
def test_ring_removal_is_algotom_s(method):
    removal = pytest.importorskip("algotom.prep.removal")
    spoilt = striped(360, 400)[0]
    theirs = (
        removal.remove_all_stripe(spoilt, 3, 61, 21)
        if method == "all"
        else removal.remove_stripe_based_sorting(spoilt, 21)
    )
    write("scan.h5", spoilt=spoilt, theirs=theirs, theta=even(360))
    options = "--values transmission --center 199.5"
    difference = error(
        result(f"recon scan.h5:/spoilt {options} --rings {method}"), result(f"recon scan.h5:/theirs {options}")
    )
    print(f"difference {difference:.1e}")
    assert difference < 1e-3
