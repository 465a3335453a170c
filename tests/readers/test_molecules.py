import io

import pytest
from rdkit import Chem

from graphkin import ReadError, ReadWarning, read_graphs, to_graph

TABLE = "name,smiles,class\nethanol,CCO,0\nbenzene,c1ccccc1,1\n"
MOLECULES = [
    "C/C=C\\[C@H](N)C(=O)[O-].[Na+]",
    "c1cc[nH]c1",
    "[H]n1ccnc1",
    "[H]/N=C(/C)c1ccccc1-c1ccccc1",
    "CN(=O)=O",
    "[2H]C([2H])([2H])O",
    "[H][H]",
    "[CH3]",
    "O=S(=O)(N)C1CC1",
    "N->[Pt](Cl)Cl",
    "C1=CC=CC=C1*",
    "C" * 310 + "=O",
]


def content(graph):
    return {key: value for key, value in graph.items() if key not in ("id", "target", "metadata")}


def sdf(molecules, **settings):
    text = io.StringIO()
    with Chem.SDWriter(text) as writer:
        writer.SetForceV3000(settings.get("v3000", False))
        for molecule in molecules:
            if not molecule.GetNumConformers():
                conformer = Chem.Conformer(molecule.GetNumAtoms())
                conformer.Set3D(False)
                molecule.AddConformer(conformer)
            writer.write(molecule)
    return text.getvalue()


def test_the_labelling_is_pinned_to_its_version(read):
    from graphkin.convert.molecules import LABELLING_VERSION

    assert LABELLING_VERSION == 1
    assert read("m.smi", "[O-]C(=O)c1ccoc1 3 furoate\n") == [
        {
            "id": "3 furoate",
            "num_nodes": 8,
            "edges": [[0, 1], [1, 2], [1, 3], [3, 4], [3, 7], [4, 5], [5, 6], [6, 7]],
            "node_labels": [
                ["O", 1, -1, 0, 0, 0],
                ["C", 3, 0, 0, 0, 0],
                ["O", 1, 0, 0, 0, 0],
                ["C", 3, 0, 0, 1, 1],
                ["C", 2, 0, 1, 1, 1],
                ["C", 2, 0, 1, 1, 1],
                ["O", 2, 0, 0, 1, 1],
                ["C", 2, 0, 1, 1, 1],
            ],
            "edge_labels": ["single", "double", "single"] + ["aromatic"] * 5,
            "metadata": {"smiles": "[O-]C(=O)c1ccoc1"},
        }
    ]


@pytest.mark.parametrize("smiles", MOLECULES, ids=lambda smiles: smiles[:20])
def test_smiles_sdf_and_rdkit_give_one_graph(read, smiles):
    expected = content(read("m.smi", smiles)[0])
    molecule = Chem.MolFromSmiles(smiles)
    with_hydrogens = Chem.AddHs(molecule)
    assert content(to_graph(molecule)) == content(to_graph(with_hydrogens)) == expected
    text = sdf([molecule, with_hydrogens]) + sdf([molecule], v3000=True)
    # With every atom at the origin, the file cannot show stereochemistry.
    graphs = [content(graph) | {"stereo": None} for graph in read("m.sdf.gz", text)]
    assert graphs == [expected | {"stereo": None}] * 3


def test_both_ways_of_listing_bonds_agree(read, monkeypatch):
    expected = read("m.smi", "\n".join(MOLECULES))
    monkeypatch.setattr("graphkin.convert.molecules._MOST_ATOMS_FOR_MATRIX", 0)
    assert read("m.smi", "\n".join(MOLECULES)) == expected


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " "),
        TABLE.replace(",", " , "),
        TABLE.replace("name,smiles,class", "Name,SMILES,CLASS"),
        TABLE.replace("\n", ",,\n,,,,\n\n"),
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "My SMILES for May\n\n" + TABLE,
        "SMILES\n" + TABLE,
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace("\nbenzene", "\n# a note\nname,smiles,class\nbenzene"),
    ],
)
def test_tables_as_people_save_them(read, text):
    graphs = read("m.csv", text)
    clean = read("clean.csv.gz", TABLE)
    assert list(map(content, graphs)) == list(map(content, clean))
    assert list(graphs[0]["metadata"].values()) == ["CCO", "ethanol", 0]
    assert [(graph["id"], graph["target"]) for graph in graphs] == [("ethanol", 0), ("benzene", 1)]


@pytest.mark.parametrize(
    ("cells", "targets"),
    [
        ("0|1||NA", [0, 1, None, None]),
        ("0.0|1.0", [0, 1]),
        ("-2|0.5|1e-3", [-2.0, 0.5, 0.001]),
        ("-0,77|1,234|2", [-0.77, 1.234, 2.0]),
        ("+|-|NA", ["+", "-", None]),
        ("none|mild|Na|N/A", ["none", "mild", "Na", None]),
        ("1.5|1,200.5|2,000|1,000,000", [1.5, 1200.5, 2000.0, 1e6]),
        ("1,5|1.200,5|1\xa0046,07", [1.5, 1200.5, 1046.07]),
        ("01|1", ["01", "1"]),
    ],
)
def test_a_target_column_is_typed_as_a_whole(read, cells, targets):
    graphs = read("m.csv", "smiles;y\n" + "".join(f"C;{cell}\n" for cell in cells.split("|")))
    assert repr([graph.get("target") for graph in graphs]) == repr(targets)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("smiles;y\nC;1,234\n", {}, "row 2: .*decimals or thousands"),
        ("smiles,y\nC,1.5\nC,2.5\nC,>10\n", {}, "row 4: .*'>10' is not a plain number"),
        ("smiles,y\nC,1,5\n", {}, "row 2: has 3 cells under 2 columns"),
        ("smiles,y\nC C O,1\n", {}, "row 2: 'C C O' is not valid SMILES"),
        ('smiles,y\nC,"a\nC,b\n', {}, "row 2: .*quotation marks"),
        ("smiles,y,y\nC,1,2\n", {}, "2 different columns are named 'y'"),
        (TABLE, {"target_column": "active"}, "'active', but the columns are 'class', 'name'"),
        (TABLE, {"smiles_column": "structure"}, "'structure', which no header has"),
        ("structure,y\nC,1\n", {}, "smiles_column"),
        ("name,smiles\né,C\n".encode("cp1252"), {}, "not utf-8 text"),
        ("", {}, "is empty"),
    ],
)
def test_problems_are_named(read, text, options, message):
    with pytest.raises(ReadError, match=message):
        read("m.csv", text, **options)


def test_skipped_rows_are_reported_and_keep_their_numbers(read):
    text = "smiles,y\nC,1\nC1CC,0\n\nX,1\nc1cccc1,0\nC,1,2\nO,1\n"
    with pytest.warns(ReadWarning) as caught:
        assert [graph["id"] for graph in read("m.csv", text, on_error="skip")] == ["0", "5"]
    errors = []
    read("m.csv", text, on_error=errors.append)
    assert sorted(error.place for error in errors) == ["row 3", "row 5", "row 6", "row 7"]
    assert [str(warning.message) for warning in caught] == [f"skipped {e}" for e in errors]


def test_repeated_names_are_numbered(read):
    with pytest.warns(ReadWarning, match="ids repeat"):
        graphs = read("m.csv", "name,smiles\na,C\na (2),N\na,O\n")
    assert [graph["id"] for graph in graphs] == ["a", "a (2)", "a (3)"]


def test_named_columns_and_encoding(read):
    (graph,) = read(
        "m.csv",
        "Réf,Structure,Log S,lab\n007,C,1.5,Genève\n".encode("cp1252"),
        smiles_column="structure",
        id_column="réf",
        target_column="logS",
        metadata_columns=["lab"],
        encoding="cp1252",
    )
    assert (graph["id"], graph["target"], graph["metadata"]) == ("007", 1.5, {"lab": "Genève"})


def test_sdf_titles_fields_coordinates_and_damage(read, monkeypatch):
    monkeypatch.setattr("graphkin.readers.molecule_records._CHUNK_CHARACTERS", 7)
    molecule = Chem.MolFromSmiles("CO |(0,0,1;1.5,0,1)|")
    untitled = sdf([molecule])
    molecule.SetProp("_Name", "methanol")
    molecule.SetProp("Active", "1")
    text = sdf([molecule]) + "damaged\n$$$$\n" + untitled
    errors = []
    first, last = read("m.sdf", text, target_column="active", on_error=errors.append)
    assert (first["id"], first["target"], last["id"]) == ("methanol", 1, "2")
    assert [error.place for error in errors] == ["record 2"]
    assert "node_attributes" not in first
    (placed,) = read("m.mol", Chem.MolToMolBlock(molecule), coordinates=True)
    assert placed["node_attributes"] == [[0, 0, 1], [1.5, 0, 1]]
    with pytest.raises(ReadError, match="no record has the field 'y'; the fields are 'Active'"):
        read("m.sdf", sdf([molecule]), target_column="y")


def test_an_extended_smiles_is_not_part_of_the_name(read):
    text = "CC |^1:1| ethyl radical\nCO |lp:1:2|\nCC |a|b\n"
    ethyl, methanol, ethane = read("m.smi", text)
    assert content(ethyl) == content(read("m.smi", "C[CH2]")[0])
    assert (ethyl["id"], methanol["id"], ethane["id"]) == ("ethyl radical", "1", "|a|b")


def test_unusual_valences_are_read(read):
    assert read("m.smi", "F[Si](F)(F)(F)(F)F")[0]["node_labels"][1] == ["Si", 6, 0, 0, 0, 0]


def test_esol(datasets):
    column = "measured log solubility in mols per litre"
    graphs = list(read_graphs(datasets / "delaney-processed.csv", target_column=column))
    assert len(graphs) == 1128
    assert round(sum(len(graph["edges"]) for graph in graphs) / 1128, 2) == 13.68
    assert {type(graph["target"]) for graph in graphs} == {float}
