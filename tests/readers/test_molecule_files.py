"""Molecules in the layouts that databases, spreadsheets and modelling programs save."""

import datetime
import io
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

from graphkin import ReadError, ReadWarning
from graphkin.convert.molecules import from_smiles
from graphkin.readers import workers


def ids(graphs):
    return [graph["id"] for graph in graphs]


def column(graphs, key):
    return [graph["metadata"].get(key) for graph in graphs]


def atoms(graph):
    return sorted(graph["node_labels"]), sorted(graph["edge_labels"])


def block(smiles, title="", **fields):
    text = title + Chem.MolToMolBlock(Chem.MolFromSmiles(smiles))
    return text + "".join(f">  <{key}>  (1)\n{value}\n\n" for key, value in fields.items())


def sdf(*blocks):
    return "".join(f"{text}$$$$\n" for text in blocks)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Molecule ChEMBL ID;Molecule Name;Smiles\nCHEMBL7;;C\nCHEMBL8;X;N", "CHEMBL7 CHEMBL8"),
        ("ChEMBL ID;Name;Smiles\nCHEMBL7;A;C\nCHEMBL8;B;N", "CHEMBL7 CHEMBL8"),
        ("zinc_id,smiles\nZINC01,C\nZINC02,N", "ZINC01 ZINC02"),
        ("cid,cmpdname,isosmiles\n297,methane,C\n222,ammonia,N", "297 222"),
        ("BindingDB Reactant_set_id\tLigand SMILES\n5\tC\n6\tN", "5 6"),
        ("Assay ID,Lot ID,Catalog ID,Drug SMILES\n1,L,007,C\n2,L,008,N", "007 008"),
        ("compound_name,valid,smiles\na,1,C\nb,0,N", "a b"),
        ("name,cid,smiles\na,,C\nb,2,N", "a b"),
        ("id,cid,smiles\na,1,C\nb,2,N", "a b"),
        ("acid,smiles\n5,C\n6,N", "0 1"),
    ],
)
def test_a_files_own_ids_are_found(read, text, expected):
    graphs = read("m.csv", text)
    assert ids(graphs) == expected.split()
    assert column(graphs, "smiles") == ["C", "N"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1|2|NA|", [1, 2, None, None]),
        ("1|2.5", [1.0, 2.5]),
        ("007|12", ["007", "12"]),
        ("12345678901234567891|12", ["12345678901234567891", "12"]),
        ("1.5|2.5|>10", [1.5, 2.5, ">10"]),
        ("12|>10000|<1", [12, ">10000", "<1"]),
        ("NA|EU|12", ["NA", "EU", "12"]),
        ("none|-", ["none", "-"]),
        ("True|false|", [True, False, None]),
        ("1,234|2", ["1,234", 2]),
    ],
)
def test_columns_and_fields_are_kept_and_typed_as_wholes(read, cells, values):
    cells = cells.split("|")
    table = read("m.csv", "smiles;x\n" + "".join(f"C;{cell}\n" for cell in cells))
    records = read("m.sdf", sdf(*(block("C", x=cell) for cell in cells)))
    assert repr(column(table, "x")) == repr(column(records, "x")) == repr(values)


def test_a_late_cell_decides_its_columns_type(read):
    graphs = read("m.csv", "smiles,x\n" + "C,1\n" * 1100 + "C,01\n")
    assert set(column(graphs, "x")) == {"1", "01"}


def test_no_column_is_lost_to_its_name(read):
    (graph,) = read("m.csv", ",a,a,smiles,parent\n5,6,7,CO.N,CO\n", smiles_column="parent")
    assert list(graph["metadata"].values()) == ["CO", 5, 6, 7, "CO.N"]
    assert graph["metadata"]["smiles"] == "CO"


def test_named_metadata_is_all_that_is_kept(read):
    for name, text in (("m.csv", "smiles,a,b\nC,1,2"), ("m.sdf", sdf(block("C", a=1, b=2)))):
        assert read(name, text, metadata_columns=["b"])[0]["metadata"] == {"b": 2}
        assert read(name, text, metadata_columns=["smiles"])[0]["metadata"] == {"smiles": "C"}


@pytest.mark.parametrize(
    ("name", "text", "names", "extras"),
    [
        ("m.smi", "CO a1 6.5\nCN a2 7\n", ["a1", "a2"], [6.5, 7.0]),
        ("m.smi", "CO a1 weak\nCN a2 strong\n", ["a1", "a2"], ["weak", "strong"]),
        ("m.smi", "CO\twood alcohol\t1\nCN\tamine\t2\n", ["wood alcohol", "amine"], [1, 2]),
        ("m.smi", 'CO,"1,2-x",1\nCN,b,2\n', ["1,2-x", "b"], [1, 2]),
        ("m.smi", '"CO";"a";1\n"CN";"b";2\n', ["a", "b"], [1, 2]),
        ("m.smi", "CO compound 1\nCN compound 2\n", ["compound 1", "compound 2"], [None] * 2),
        ("m.smi", "CO wood alcohol\nCN methyl amine", ["wood alcohol", "methyl amine"], [None] * 2),
        ("m.txt", "CO\nCN\n", ["0", "1"], [None] * 2),
        ("m.csv", "CO,a1\nCN,a2\n", ["a1", "a2"], [None] * 2),
    ],
)
def test_lists_without_a_header(read, name, text, names, extras):
    graphs = read(name, text)
    assert (ids(graphs), column(graphs, "column_3")) == (names, extras)
    assert column(graphs, "smiles") == ["CO", "CN"]


def test_a_table_of_extended_smiles(read):
    first, _ = read("m.cxsmiles", "smiles\tid\nC[C@H](N)O |&1:1|\tZ7\nCO\tZ8\n")
    assert (first["id"], first["stereo"]["racemic"]) == ("Z7", [[1]])


def test_entries_without_a_structure_are_left_out(read):
    with pytest.warns(ReadWarning, match="row 3: has no structure.*as were 1 more"):
        assert ids(read("m.csv", "id,smiles\na,C\nb,\nc,N/A\nd,N\n")) == ["a", "d"]
    empty = [Chem.MolToMolBlock(Chem.Mol(), forceV3000=form) for form in (False, True)]
    with pytest.warns(ReadWarning, match="record 2: has no structure.*as were 1 more"):
        assert ids(read("m.sdf", sdf(block("C"), *empty, block("N")))) == ["0", "3"]


def test_sdf_targets_are_typed_by_column(read):
    def targets(*cells):
        graphs = read("m.sdf", sdf(*(block("C", target=cell) for cell in cells)))
        return [graph.get("target") for graph in graphs]

    assert targets("+", "-") == ["+", "-"]
    assert targets("none", "mild", "NA") == ["none", "mild", None]
    with pytest.raises(ReadError, match=r"record 3: .*'>5' is not a plain number"):
        targets(0.5, 1.5, ">5")


@pytest.mark.parametrize("chunk", [5, 10_000])
def test_blocks_joined_without_a_separator(read, monkeypatch, chunk):
    monkeypatch.setattr("graphkin.readers.molecule_records._CHUNK_CHARACTERS", chunk)
    graphs = read("m.mol", block("CO", "a") + block("CN", x=1) + "\n" + block("CS", "c", x=2))
    assert (ids(graphs), column(graphs, "x")) == (["a", "1", "c"], [None, 1, 2])
    assert column(graphs, "smiles") == ["CO", "CN", "CS"]


def test_sdf_fields_however_they_end(read):
    text = (
        block("CO") + "> <a>\n1\n   \n> <note>\none\n\ntwo\n> <chembl_id>\nCHEMBL9\n> <SMILES>\nOC"
    )
    (graph,) = read("m.sdf", "\n\n" + text)
    assert graph["metadata"] == {
        "a": 1,
        "note": "one\n\ntwo",
        "chembl_id": "CHEMBL9",
        "smiles": "OC",
    }
    assert graph["id"] == "CHEMBL9"


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), data := io.BytesIO())
    return data.getvalue()


def test_a_workbook(read):
    day = datetime.datetime(2020, 5, 17)
    header = ["SMILES", "code", "y", "day"]
    rows = [["Results"], [], header, ["CO", "007", 1.5, day], ["CN", "8", 2]]
    data = workbook(notes=[["About this file"]], one=rows, two=[["smiles"], ["CS"]])
    with pytest.warns(ReadWarning, match=r"a sheet was not read: .*\[notes\]"):
        graphs = read("m.xlsx", data)
    assert ids(graphs) == ["0", "1", "two/0"]
    assert graphs[0]["metadata"] == {"smiles": "CO", "code": "007", "y": 1.5, "day": "2020-05-17"}
    with pytest.raises(ReadError, match="row 3: 'C1' is not valid SMILES"):
        read("m.xlsx", workbook(one=[["smiles"], ["C"], ["C1"]]))


def test_parquet_keeps_its_declared_types(read):
    columns = {
        "smiles": ["CO", "CN"],
        "code": ["12", "NA"],
        "mass": [32.04, None],
        "sold": [True, False],
        "tags": [[1, 2], []],
        "note": ['a, "b"\nc', None],
    }
    graphs = read("m.parquet", parquet(**columns))
    assert {key: column(graphs, key) for key in columns} == columns


def test_edges_in_a_workbook_and_in_parquet(read):
    (first,) = read("e.xlsx", workbook(edges=[["source", "target"], [1, 2], [2, 3]]))
    (second,) = read("e.parquet", parquet(source=[1, 2], target=[2, 3]))
    assert first["edges"] == second["edges"] == [[0, 1], [1, 2]]


@pytest.mark.parametrize("name", ["m.xlsx", "m.parquet", "m.mol2", "m.pdb"])
def test_a_file_of_another_format_is_refused(read, name):
    with pytest.raises(ReadError, match=r"cannot be read|holds no graphs"):
        read(name, "smiles\nC\n")


def mol2(name, kinds, bonds):
    kinds, bonds = kinds.split(), bonds.split(",")
    lines = ["# a comment", "@<TRIPOS>MOLECULE", name, f"{len(kinds)} {len(bonds)}", "SMALL"]
    lines += ["NO_CHARGES", "", "@<TRIPOS>ATOM"]
    lines += [f"{n} A{n} {n}.0 0.0 0.0 {kind}" for n, kind in enumerate(kinds, 1)]
    lines += ["@<TRIPOS>BOND", *(f"{n} {bond}" for n, bond in enumerate(bonds, 1))]
    return "\n".join(lines) + "\n"


FIVE_RING = "1 2 ar,2 3 ar,3 4 ar,4 5 ar,5 1 ar"


@pytest.mark.parametrize(
    ("smiles", "kinds", "bonds"),
    [
        ("CCN", "C.3 C.3 N.3", "1 2 1,2 3 1"),
        ("CCO", "C.3 C.3 O.3 H", "1 2 1,2 3 1,3 4 1"),
        ("C[NH3+]", "C.3 N.4", "1 2 1"),
        ("CC(=O)[O-]", "C.3 C.2 O.co2 O.co2", "1 2 1,2 3 ar,2 4 ar"),
        ("C(=O)[O-]", "H C.2 O.co2 O.co2", "1 2 1,2 3 ar,2 4 ar"),
        ("C[N+](=O)[O-]", "C.3 N.pl3 O.co2 O.2", "1 2 1,2 3 1,2 4 2"),
        ("CS(=O)(=O)[O-]", "C.3 S.o2 O.co2 O.co2 O.co2", "1 2 1,2 3 ar,2 4 ar,2 5 ar"),
        ("[nH]1cccc1", "N.ar C.ar C.ar C.ar C.ar", FIVE_RING),
        ("[nH]1cncc1", "N.ar C.ar N.ar C.ar C.ar H", FIVE_RING + ",1 6 1"),
        ("C(N)=[NH2+]", "C.cat N.pl3 N.pl3 H H H H", "1 2 1,1 3 1,2 4 1,2 5 1,3 6 1,3 7 1"),
    ],
)
def test_mol2_gives_the_molecule_that_was_meant(read, smiles, kinds, bonds):
    graphs = read("m.mol2", mol2("a", kinds, bonds) + mol2("*****", kinds, bonds))
    assert ids(graphs) == ["a", "1"]
    assert atoms(graphs[0]) == atoms(graphs[1]) == atoms(from_smiles(smiles))


NO_BOND_RECORDS = 10


def placed(smiles):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(molecule, randomSeed=1)
    return molecule


def test_pdb_with_or_without_bond_records(read):
    smiles = "C/C=C/[C@H](N)c1ccccc1"
    expected = from_smiles(smiles)
    for flavor in (0, NO_BOND_RECORDS):
        (graph,) = read(
            "m.pdb", Chem.MolToPDBBlock(placed(smiles), flavor=flavor), coordinates=True
        )
        assert (graph["id"], len(graph["node_attributes"])) == ("m", 11)
        assert (atoms(graph), graph["stereo"]) == (atoms(expected), expected["stereo"])


def test_pdb_models_and_residues(read):
    peptide = Chem.AddHs(Chem.MolFromSequence("FG"), addResidueInfo=True)
    AllChem.EmbedMultipleConfs(peptide, 2, randomSeed=1)
    graphs = read("m.pdb", Chem.MolToPDBBlock(Chem.RemoveHs(peptide), flavor=NO_BOND_RECORDS))
    assert ids(graphs) == ["m/0", "m/1"]
    assert atoms(graphs[1]) == atoms(from_smiles("NC(Cc1ccccc1)C(=O)NCC(=O)O"))


def test_pdb_without_bond_orders_or_hydrogens_says_so(read):
    with pytest.warns(ReadWarning, match="no bond orders for UNL"):
        read(
            "m.pdb",
            Chem.MolToPDBBlock(Chem.RemoveHs(placed("CC(=O)c1ccccc1")), flavor=NO_BOND_RECORDS),
        )


def test_workers_give_the_same_graphs_and_errors_in_order(read, monkeypatch):
    text = "smiles,n\n" + "".join(
        f"{'C' * (n % 9)}[C@H](N)O{'1' * (n % 50 == 7)},{n}\n" for n in range(200)
    )
    expected_errors, errors, pools = [], [], []
    start_pool = workers._pool
    monkeypatch.setattr(workers, "_worker_count", lambda: 1)
    monkeypatch.setattr(workers, "_pool", lambda n: pools.append(n) or start_pool(n))
    expected = read("m.csv", text, on_error=expected_errors.append)
    monkeypatch.setattr("graphkin.readers.molecule_records._BATCH_RECORDS", 4)
    assert read("m.csv", text, on_error=errors.append) == expected
    assert (list(map(str, errors)), len(errors)) == (list(map(str, expected_errors)), 4)
    assert pools == [0, 1]


def test_a_script_needs_no_main_guard_and_may_stop_half_way(save):
    path = save("m.smi", "CCO\n" * 6000)
    script = f"""from itertools import islice
from graphkin import read_graphs
print("started")
print(len(list(read_graphs({str(path)!r}))))
left_open = read_graphs({str(path)!r})
print(len(list(islice(left_open, 300))))
"""
    done = subprocess.run(
        [sys.executable, save("script.py", script)], capture_output=True, text=True, timeout=100
    )
    assert (done.stdout.split(), done.stderr) == (["started", "6000", "300"], "")
