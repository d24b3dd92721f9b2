"""HDF5, MATLAB and AnnData files, and sparse matrices."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
from helpers import cli
from scipy import sparse

import pairsmith as ps

X = np.random.default_rng(0).poisson(0.7, (12, 4)).astype(np.float32)
Z = np.random.default_rng(1).normal(size=(12, 2))
KINDS = np.array(["T cell", "B cell", "größe"] * 4)
GENES = ["CD3", "CD4", "HES4", "MT-1"]
EXPECTED = ps.Data.from_arrays(X, Z, labels=KINDS).fingerprint


def test_hdf5_keys_are_paths(tmp_path):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.update({"run/s1": X[:, :3], "run/s2": X[:, 3], "factors": Z, "kind": KINDS.astype(object)})
    data = ps.read_data(path, observations="run/*", label="/kind")
    assert data.fingerprint == EXPECTED and data.value_names["labels"][-1] == "größe"
    with pytest.raises(ps.InputError, match="its keys are: factors, kind, run/s1"):
        ps.read_data(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ps.InputError, match="damaged"):
        ps.read_data(path)


def test_no_pattern_observes_the_factors(tmp_path):
    np.savez(path := tmp_path / "t.npz", first=X[:, :2], further=X[:, 2:], factors=Z, labels=KINDS)
    assert ps.read_data(path, observations="*").fingerprint == EXPECTED


def save_as_version_73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, value, kind):
            file[name] = value
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        for name, value in variables.items():
            if sparse.issparse(value):
                group = file.create_group(name)
                group.update({"data": value.data, "ir": value.indices, "jc": value.indptr})
                group.attrs.update({"MATLAB_class": np.bytes_("double"), "MATLAB_sparse": value.shape[0]})
            elif isinstance(value, dict):
                file.create_group(name).attrs["MATLAB_class"] = np.bytes_("struct")
                for field, each in value.items():
                    put(f"{name}/{field}", each.T, "double")
            else:
                codes = [np.frombuffer(text.encode("utf-16-le"), np.uint16)[:, None] for text in value]
                cells = [put(f"#refs#/{n}", each, "char") for n, each in enumerate(codes)]
                put(name, np.array([cells], h5py.ref_dtype), "cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_as_version_73])
@pytest.mark.parametrize("turned", [False, True])
def test_matlab_files_with_sparse_matrices_structs_and_cells(tmp_path, save, turned):
    x, z = (X.T, Z.T) if turned else (X, Z)
    save(path := tmp_path / "t.mat", {"X": sparse.csc_array(x), "truth": {"z": z}, "kind": KINDS.astype(object)})
    assert ps.read_data(path, factors="truth.z", label="kind", transpose=turned).fingerprint == EXPECTED
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ps.InputError, match="damaged"):
        ps.read_data(path, factors="truth.z")


@pytest.mark.parametrize("channels", [(3,), ()])
def test_matlab_images_with_the_samples_last(tmp_path, channels):
    images = np.random.default_rng(0).integers(256, size=(12, 8, 8, *channels), dtype=np.uint8)
    scipy.io.savemat(tmp_path / "t.mat", {"X": np.moveaxis(images, 0, -1), "y": np.arange(12)[:, None] % 3 + 1})
    expected = ps.Data.from_arrays(images, labels=np.arange(12) % 3, backbone="none")
    assert ps.read_data(tmp_path / "t.mat", label="y", backbone="none").fingerprint == expected.fingerprint


def test_dsprites_as_hdf5_is_dsprites_as_npz(tmp_path):
    images, values = np.random.default_rng(0).integers(2, size=(12, 64, 64), dtype=np.uint8), np.c_[X, Z]
    np.savez(tmp_path / "t.npz", imgs=images, latents_values=values)
    with h5py.File(tmp_path / "t.hdf5", "w") as file:
        file.update({"imgs": images, "latents/values": values, "latents/classes": values.astype(int)})
    assert ps.read_data(tmp_path / "t.hdf5").fingerprint == ps.read_data(tmp_path / "t.npz").fingerprint


def test_matlab_cells_of_arrays_are_refused_by_name(tmp_path):
    scipy.io.savemat(tmp_path / "t.mat", {"x": np.array([X, X[:2]], object)})
    with pytest.raises(ps.InputError, match=r"'x' of .* cell2mat"):
        ps.read_data(tmp_path / "t.mat")


def save_h5ad(path, x, genes=GENES):
    """In the layout of anndata's "On-disk format"."""
    with h5py.File(path, "w") as file:
        count, matrix = x.shape[0], sparse.csr_array(x)
        file.update({f"X/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")})
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": x.shape})
        file.update({"var/_index": np.array(genes, object), "obs/_index": [f"c{n}" for n in range(count)]})
        file.update({"obs/kind/categories": KINDS[:3].astype(object), "obs/kind/codes": np.arange(count) % 3})
        file.update({"obs/age/values": np.arange(count), "obs/age/mask": np.arange(count) == 1})
        file["var"].attrs["_index"] = file["obs"].attrs["_index"] = "_index"
        file["obs"].attrs["column-order"] = ["kind", "age"]
        file.update({"obsm/spatial": Z, "layers/counts": 2 * X})
    return path


def test_h5ad_flags_name_matrices_genes_and_columns_of_obs(tmp_path):
    path = save_h5ad(tmp_path / "t.h5ad", X)
    data = ps.read_data(path, factors="spatial", label="kind")
    assert data.fingerprint == EXPECTED and data.feature_names == tuple(GENES)
    assert (ps.read_data(path, observations="counts").x[:, 0] == 2 * X).all()
    some = ps.read_data(path, observations="HES4,CD*", factors="age")
    assert (some.x[:, 0] == X[:, [2, 0, 1]]).all() and some.has_factors.sum() == 11
    for options, message in [
        ({"label": "kinds"}, "Did you mean 'kind'"),
        ({"observations": "count"}, "Its matrices are: X, layers/counts"),
        ({"observations": "obsm/spatial", "factors": "spatial"}, "must not reach training"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(path, **options)


def test_an_anndata_object():
    class AnnData:
        obs, var_names, raw = pd.DataFrame({"kind": pd.Categorical(KINDS)}), pd.Index(["a", "b", "a", "c"]), None

        def __init__(self):
            self.X, self.obsm, self.layers = sparse.csc_matrix(X), {"spatial": Z}, {}

    data = ps.read_data(AnnData(), factors="spatial", label="kind")
    assert data.fingerprint == EXPECTED and data.feature_names == ("a", "b", "a-1", "c")


@pytest.mark.slow
def test_sparse_data_too_large_to_make_dense_is_refused_with_its_size_unless_a_subset_fits(tmp_path):
    huge = sparse.eye_array(200_000, 30_000, dtype=np.float32)
    path = save_h5ad(tmp_path / "t.h5ad", huge, [f"g{n}" for n in range(30_000)])
    tensor = torch.sparse_coo_tensor([[0], [0]], [1.0], huge.shape, check_invariants=True)
    for read, given in ((ps.Data.from_arrays, huge), (ps.Data.from_arrays, tensor), (ps.read_data, path)):
        with pytest.raises(ps.InputError, match=r"200,000 × 30,000 values would take 24\.0 GB"):
            read(given)
    assert ps.read_data(path, subset=5).x.shape == (5, 1, 30_000)


@pytest.mark.slow
def test_new_cells_are_encoded_by_gene_name(tmp_path):
    model = ps.train(ps.Config(task="reconstruction", steps=1), save_h5ad(tmp_path / "t.h5ad", X), out=tmp_path / "m")
    new = save_h5ad(tmp_path / "new.h5ad", np.c_[Z[:, 0], X[:, ::-1]], ["other", *GENES[::-1]])
    assert cli("encode", tmp_path / "m", new, "--to", tmp_path / "codes.csv").exit_code == 0
    codes = pd.read_csv(tmp_path / "codes.csv", index_col="obs_names")
    np.testing.assert_allclose(codes.loc[[f"c{n}" for n in range(12)]], model.encode(X), atol=1e-6)
