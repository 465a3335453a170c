"""Molecule files that cannot be trusted."""

import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphkin import ReadError, read_graphs
from graphkin.readers import ReadLimitExceeded, read_bytes, workers
from tests.readers.test_molecule_files import parquet, workbook


def upload(data, name):
    return list(read_bytes(data, name, max_bytes=1_000_000))


def test_workbooks_and_parquet_are_read_from_bytes():
    assert len(upload(workbook(a=[["smiles"], ["C"], ["N"]]), "m.xlsx")) == 2
    assert len(upload(parquet(smiles=["C", "N"]), "m.parquet")) == 2


def test_small_files_that_expand_are_refused():
    text = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 30_000])
    wide = [["smiles"], {"XFD": 1}] + [["C"]] * 200
    pq.write_table(pa.table({"smiles": pa.nulls(10**6, pa.string())}), rows := io.BytesIO())
    files = [
        (parquet(smiles=["C"] * 5000, note=text), "m.parquet"),
        (rows.getvalue(), "m.parquet"),
        (workbook(a=wide), "m.xlsx"),
    ]
    for data, name in files:
        assert len(data) < 100_000
        with pytest.raises(ReadLimitExceeded):
            upload(data, name)


def test_only_uploads_limit_a_molecules_size(save):
    assert next(read_graphs(save("m.smi", "C" * 6000)))["num_nodes"] == 6000
    with pytest.raises(ReadError, match="6,000 atoms, past the limit"):
        upload(b"C" * 6000, "m.smi")
    with pytest.raises(ReadError, match="6,000 atoms, past the limit"):
        upload(b"HETATM    1  C   UNL     1       0.000   0.000   0.000\n" * 6000, "m.pdb")
    with pytest.raises(ReadError, match="limit of 1,000 for standardize"):
        list(read_bytes(b"C." * 2000 + b"C", "m.smi", max_bytes=10_000, standardize=True))


def test_a_workbook_cannot_name_another_file(save):
    secret = save("secret.txt", "CCCCO")
    entity = f'<!DOCTYPE w [<!ENTITY e SYSTEM "{secret.as_uri()}">]><worksheet'.encode()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(a=[["smiles"], ["CN"]]))) as original,
        zipfile.ZipFile(data := io.BytesIO(), "w") as changed,
    ):
        for name in original.namelist():
            content = original.read(name).replace(b"<worksheet", entity)
            changed.writestr(name, content.replace(b">CN<", b">&e;<"))
    with pytest.raises(ReadError, match="cannot be read as an xlsx workbook"):
        upload(data.getvalue(), "m.xlsx")


def test_an_upload_starts_no_processes(monkeypatch):
    monkeypatch.delattr(workers, "_pool")
    assert len(upload(b"C\n" * 5000, "m.smi")) == 5000
