import contextlib
import os
import pickle
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import io, sparse

import ketnet as kn
from ketnet.files import read_states, write_states

KETS = np.array([[0.6, 0.8j], [-0.28 - 0.96j, 0], [0.5 + 0.5j, 0.5 - 0.5j]])
MATRICES = kn.random_density_matrices(1, 3, seed=0)


def text_file(folder, text):
    path = folder / "states.txt"
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        "0.6 0.8j\n-0.28-0.96j 0\n0.5+0.5j 0.5-0.5j",
        " (0.6+0j)  (0+0.8j)\n (-0.28+-0.96j)  (0+0j)\n (0.5+0.5j)  (0.5+-0.5j)\n",
        "0.6+0i,0+0.8i\n-0.28-0.96i,0+0i\n0.5+0.5i,0.5-0.5i\n",
        "0.6, 0.8i\n-0.28 - 0.96i, 0\n0.5 + 0.5i, 0.5 - 0.5i\n",
        "  0.6 + 0.0i   0.0 + 0.8i\n -0.28 - 0.96i   0 + 0i\n  0.5 + 0.5i   0.5 - 0.5i\n",
        "[0.6+0im 0+0.8im;\n-0.28-0.96im 0;\n0.5+0.5im 0.5-0.5im]",
        "(0.6,0) (0,0.8)\n(-0.28,-0.96) (0,0)\n(0.5,0.5) (0.5,-0.5)\n",
        "\ufeff0,6;0,8i;\r\n;;\r\n\u22120,28-0,96i;0;\r\n0,5+0,5i;0,5-0,5i;\r\n",
        "0,6 0,8i\n-0,28-0,96i 0\n0,5+0,5i 0,5-0,5i\n",
        '"0,6","0,8i"\n"-0,28-0,96i","0"\n"0,5+0,5i","0,5-0,5i"\n',
        "Run 3 of 2026\n\nup\tdown\n# kets\n6E-1\t0.8j\n-0.28-0.96j\t0\n0.5+0.5j\t0.5-0.5j\n",
        "re0,im0,re1,im1\n0.6,0,0,0.8\n-0.28,-0.96,0,0\n0.5,0.5,0.5,-0.5\n",
        "Real a;Real b;Imag a;Imag b\n0.6;0;0;0.8\n-0.28;0;-0.96;0\n0.5;0.5;0.5;-0.5\n",
        "im_1,re_1,im_0,re_0\n0.8,0,0,0.6\n0,0,-0.96,-0.28\n-0.5,0.5,0.5,0.5\n",
        "|1>,|0>\n0.8I,0.6\n0,-0.28-0.96I\n0.5-0.5I,0.5+0.5I\n",
        "0.6 -0.28-0.96j 0.5+0.5j\n0.8j 0 0.5-0.5j\n",
        pd.DataFrame(KETS).to_csv(),
        pd.DataFrame(KETS).to_csv(index=False),
    ],
)
def test_every_spelling_gives_the_same_kets(tmp_path, text):
    np.testing.assert_allclose(read_states(text_file(tmp_path, text)), KETS, atol=1e-15)


@pytest.mark.parametrize("states", [KETS, MATRICES])
@pytest.mark.parametrize("axis", [0, -1])
def test_binary_files_read_alike_in_rows_or_columns(tmp_path, states, axis):
    stored = np.moveaxis(states, 0, axis)
    np.save(tmp_path / "a.npy", stored)
    np.savez_compressed(tmp_path / "a.npz", x=stored, y=[1])
    io.savemat(tmp_path / "a.mat", {"x": stored, "y": "text"}, do_compression=True)
    io.savemat(tmp_path / "ONE.MAT", {"x": stored})
    for name in ("a.npy", "a.npz:x", "a.mat:x", "ONE.MAT"):
        np.testing.assert_allclose(read_states(tmp_path / name), states, atol=1e-15)


def test_sparse_kets_single_kets_and_single_matrices(tmp_path):
    io.savemat(
        tmp_path / "a.mat", {"s": sparse.csc_array(KETS.T), "k": KETS[:1].T, "m": MATRICES[0]}
    )
    np.testing.assert_allclose(read_states(tmp_path / "a.mat:s"), KETS)
    np.testing.assert_allclose(read_states(tmp_path / "a.mat:k"), KETS[:1])
    np.testing.assert_allclose(read_states(tmp_path / "a.mat:m", normalize=True), MATRICES[:1])


def test_a_square_file_is_read_the_one_way_that_fits_or_refused(tmp_path):
    path, kets, unitary = (
        tmp_path / "a.npy",
        kn.random_states(2, 4, seed=1),
        kn.random_unitary(2, 1),
    )
    for stored in (kets, kets.T):
        np.save(path, stored)
        np.testing.assert_allclose(read_states(path, normalize=True), kets)
    np.save(path, np.eye(4))
    np.testing.assert_array_equal(read_states(path), np.eye(4))
    np.save(path, unitary)
    with pytest.raises(kn.InputError, match=r"ambiguous.*--layout"):
        read_states(path)
    np.testing.assert_allclose(read_states(path, layout="columns"), unitary.T)
    np.testing.assert_allclose(read_states(path, layout="rows"), unitary)


@pytest.mark.parametrize("text", ["00,01,10,11\n0,0.6,0.8,0", "00;10;01;11\n0;0,800;0,600;0"])
def test_a_header_of_basis_states_is_no_state_and_sets_the_order(tmp_path, text):
    kets = read_states(text_file(tmp_path, text), normalize=True)
    np.testing.assert_allclose(kets, [[0, 0.6, 0.8, 0]])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a pipe")
def test_a_pipe_is_refused_and_not_read_in_part(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(kn.InputError, match="a pipe"):
        read_states(tmp_path / "pipe")


def test_rounded_states_are_repaired_and_others_rescaled_on_request(tmp_path):
    plus = [[0.5**0.5] * 2]
    np.testing.assert_allclose(read_states(text_file(tmp_path, "0.707 0.707")), plus)
    np.testing.assert_allclose(read_states(text_file(tmp_path, "3 3"), normalize=True), plus)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0\n1 1\n0 1", "row 1 has norm 1.41421.*--normalize"),
        ("1 0\n0 0\n0 1", "row 1 is all zeros"),
        ("1 0\nnan 1\n0 1", "row 1 holds NaN"),
        ("1 0\ninf 1\n0 1", "row 1 holds NaN or infinity"),
        ("re,im,re,im\n1,0,0,0\n0,inf,0,0", "row 1 holds NaN or infinity"),
        ("1 0 0", "length 3"),
        ("1 1 0\n0 1 1", "transposed: row 1 has norm"),
        ("O.6 0.8\n1 0\n0 1", "line 1: expected a number.*column 1, got 'O.6'"),
        ("1 0\n\n0 x\n0 1", "line 3: expected a number.*column 2, got 'x'"),
        ("1,0,0,0\n0,,1,0", "line 2.*column 2, got nothing"),
        ("1 0\n1 0 0 0\n0 1", "line 2: expected 2 cells as on line 1, got 4"),
        ("re,im,im,im\n1,0,0,0", "a real and an imaginary column"),
        ("#DIV/0!,#DIV/0!\n1,0\n0,1", "line 1.*'#DIV/0!'"),
        ("1,0\n0.6,(0.8)", r"line 2: \(0.8\) may be negative"),
        ("# nothing\n", "empty"),
        ("just words\n", "expected rows of numbers"),
    ],
)
def test_bad_text_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(kn.InputError, match=f"states.txt.*{message}"):
        read_states(text_file(tmp_path, text))


def test_variables_are_listed_and_other_containers_explained(tmp_path):
    cell = np.array([np.eye(2), "x"], dtype=object)
    io.savemat(tmp_path / "a.mat", {"kets": KETS, "cell": cell})
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM" + bytes(400))
    (tmp_path / "wide.txt").write_text("1 0", encoding="utf-16")
    (tmp_path / "octave.mat").write_text("# Created by Octave 9.2.0\n# name: x\n")
    for name, message in {
        "octave.mat": "Octave's text format.*'-v7'",
        "a.mat": "several arrays.*kets, cell",
        "a.mat:ket": "no array 'ket'.*kets, cell",
        "a.mat:cell": "got a cell",
        "new.mat": "'-v7'",
        "wide.txt": "save it as UTF-8",
    }.items():
        with pytest.raises(kn.InputError, match=message):
            read_states(tmp_path / name)


class Trap:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("suffix", [".pkl", ".txt", ".npy", ".npz", ".mat", ".graphml"])
@pytest.mark.parametrize("protocol", [0, 5])
def test_a_pickle_is_never_loaded(tmp_path, suffix, protocol):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(pickle.dumps(Trap(tmp_path / "sprung"), protocol))
    for read in (read_states, kn.load, lambda path: kn.files.read_graph(path, 3)):
        with pytest.raises(kn.InputError, match="pickled" if protocol else path.name):
            read(path)
    assert not (tmp_path / "sprung").exists()


def test_a_pickle_inside_an_array_file_is_never_loaded(tmp_path):
    array = np.array([Trap(tmp_path / "sprung")])
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", header=array)
    for read, name in ((read_states, "a.npy"), (read_states, "a.npz"), (kn.load, "a.npz")):
        with pytest.raises(kn.InputError, match="pickled"):
            read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_sizes_are_checked_before_memory_is_taken(tmp_path, monkeypatch):
    with open(tmp_path / "liar.npy", "wb") as file:
        header = {"descr": "<c16", "fortran_order": False, "shape": (2**40, 2)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(kn.InputError, match="does not fit"):
        read_states(tmp_path / "liar.npy")
    sparse.save_npz(tmp_path / "vast.npz", sparse.coo_array((2**30, 2**10)))
    with pytest.raises(kn.InputError, match="would unpack"):
        read_states(tmp_path / "vast.npz")
    monkeypatch.setattr("ketnet.storage.arrays.FREE_BYTES", 2**20)
    packed = zlib.compress(bytes(2**23))
    start = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    (tmp_path / "bomb.mat").write_bytes(start + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(kn.InputError, match="would unpack"):
        read_states(tmp_path / "bomb.mat")
    monkeypatch.setenv("KETNET_MEMORY_GIB", "1e-5")
    with pytest.raises(kn.InputError, match="bytes of memory"):
        read_states(text_file(tmp_path, "1 0\n" * 1000))


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".csv", ".txt"])
@pytest.mark.parametrize("states", [KETS, MATRICES, MATRICES[:2], MATRICES[:1]])
def test_written_states_read_back(tmp_path, suffix, states):
    write_states(tmp_path / f"a{suffix}", states)
    np.testing.assert_allclose(read_states(tmp_path / f"a{suffix}"), states, atol=1e-15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "sound",
    [
        "re0,im0,re1,im1\n0.6,0,0,0.8\n0,1,0,0\n1,0,0,0",
        "(0.6+0j) (0+0.8j)\n(1+0j) (0+0j)",
        "Title\nfrom;to;weight\n0;1;2,5\n1;2;1",
        "a b {'weight': 2}\nb c {}",
        ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0",
    ],
)
def test_mutated_text_is_read_soundly_or_refused(tmp_path, sound):
    random, read = np.random.default_rng(0), 0
    pieces = [*'01.,; \t\n()+-eij"#{}a', "", "", "nan", "1e999", "9" * 30]
    for _ in range(200):
        text = sound
        for place in random.integers(len(sound), size=random.integers(1, 4)):
            text = text[:place] + random.choice(pieces) + text[place + random.integers(3) :]
        path = text_file(tmp_path, text)
        with contextlib.suppress(kn.InputError):
            states = read_states(path, normalize=True)
            np.testing.assert_allclose(kn.fidelity(states[0], states[0]), 1)
            read += 1
        for vertices in (None, "a,b,c"):
            with contextlib.suppress(kn.InputError):
                graph = kn.files.read_graph(path, 3, vertices=vertices)
                assert np.isin(graph.edges, range(3)).all()
                assert ((graph.weights > 0) & np.isfinite(graph.weights)).all()
                read += 1
    assert 0 < read < 200


@given(
    st.sampled_from([".npy", ".npz", ".mat"]),
    st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_a_damaged_file_gives_states_or_is_refused(tmp_path_factory, suffix, damage):
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    write_states(path, KETS)
    content = bytearray(path.read_bytes())
    for place, value in damage:
        content[place % len(content)] = value
    path.write_bytes(content)
    with contextlib.suppress(kn.InputError):
        np.testing.assert_allclose(np.linalg.norm(read_states(path), axis=1), 1)


def test_a_bad_tag_in_a_matlab_file_does_not_reach_scipy(tmp_path):
    io.savemat(tmp_path / "a.mat", {"x": KETS})
    content = (tmp_path / "a.mat").read_bytes()
    doubles = struct.pack("<II", 9, 8 * KETS.size)
    (tmp_path / "a.mat").write_bytes(content.replace(doubles, b"\xf7" + doubles[1:]))
    with pytest.raises(kn.InputError, match="lacks some of its parts"):
        read_states(tmp_path / "a.mat")
