import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ketnet as kn
from ketnet.storage.archive import read_archive, write_archive
from ketnet.storage.models import FORMAT, VERSION

FIXTURES = Path(__file__).parent / "fixtures"
KINDS = {"can": kn.CanDQNN, "unitary": kn.UnitaryDQNN, "qaoa": kn.QAOA}


@given(
    st.sampled_from(list(KINDS)),
    st.lists(st.integers(1, 3), min_size=2, max_size=3),
    st.integers(0, 99),
)
def test_a_saved_network_comes_back_bit_for_bit(tmp_path_factory, kind, widths, seed):
    path = tmp_path_factory.getbasetemp() / "model"
    net = KINDS[kind](widths[:2] if kind == "qaoa" else widths, seed=seed)
    kn.save(net, path)
    loaded = kn.load(path)
    assert (type(loaded), loaded.widths) == (type(net), net.widths)
    np.testing.assert_equal(loaded.to_record(), net.to_record())


@pytest.mark.parametrize("kind", KINDS)
def test_models_of_the_first_format_still_give_their_outputs(kind):
    with np.load(FIXTURES / "outputs.npz") as expected:
        outputs = kn.load(FIXTURES / f"{kind}.npz")(expected["inputs"])
        np.testing.assert_allclose(outputs, expected[kind], atol=1e-12)


@pytest.fixture
def path(tmp_path):
    kn.save(kn.CanDQNN([2, 1], seed=3), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_numpy_alone_reads_a_model(path):
    with np.load(path, allow_pickle=False) as file:
        header = json.loads(file["header"].item())
        assert (header["format"], header["version"], header["kind"]) == ("ketnet-model", 1, "can")
        np.testing.assert_array_equal(file["parameters"], kn.CanDQNN([2, 1], seed=3).parameters)


def test_a_truncated_or_damaged_model_never_gives_other_weights(path):
    content, parameters = path.read_bytes(), kn.load(path).parameters
    for length in range(0, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(kn.InputError, match="truncated"):
            kn.load(path)
    for place in range(0, len(content), 3):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x11]) + content[place + 1 :])
        try:
            np.testing.assert_array_equal(kn.load(path).parameters, parameters)
        except kn.InputError:
            continue


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 2}, {}, "version 2.*up to version 1; upgrade"),
        ({"format": "ketnet-checkpoint"}, {}, "got a ketnet-checkpoint file"),
        ({"kind": "os.system"}, {}, "got 'os.system'"),
        ({"settings": {"widths": [2, 2]}}, {}, r"expected shape \(24,\)"),
        ({"settings": {"widths": [16, 16]}}, {}, "bytes of memory"),
        ({"settings": None}, {}, "not a whole model"),
        ({}, {"parameters": None}, "not a whole model"),
        ({}, {"parameters": np.full(15, np.nan)}, "NaN"),
    ],
)
def test_a_model_that_does_not_add_up_is_refused(path, header, arrays, message):
    old_header, old_arrays = read_archive(path, FORMAT, VERSION)
    kept = {name: array for name, array in (old_arrays | arrays).items() if array is not None}
    write_archive(path, old_header | header, kept)
    with pytest.raises(kn.InputError, match=message):
        kn.load(path)


def test_what_cannot_be_saved_leaves_the_old_file(path):
    content, net = path.read_bytes(), kn.load(path)
    with pytest.raises(kn.InputError, match=r"save its `\.network`"):
        kn.save(kn.Fit(net, {}, "epochs", 0), path)
    with pytest.raises(kn.InputError, match="NaN"):
        kn.save(net.replace(parameters=np.full(15, np.nan)), path)
    assert path.read_bytes() == content
