import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from rdkit import Chem, rdBase
from rdkit.Chem.MolStandardize import rdMolStandardize

from graphkin import ConversionError
from graphkin.convert.molecules import BadSmiles, from_many_smiles, from_smiles

BAD = {
    "C1CC": "unclosed ring",
    "CC(Xx": "syntax error near character 4",
    "c1cccc1": "kekulize",
    "CCé": "holds 'é'",
    "CC\nO": r"holds '\\n'",
    "CC\0O": r"holds '\\x00'",
    "": "no atoms",
    "C" * 60_000: "60,000 characters, past the limit",
    "C" * 6_000: "6,000 atoms, past the limit",
    "C1CC1" * 600: "600 rings, past the limit",
}


def atoms(graph):
    return sorted(graph["node_labels"]), sorted(graph["edge_labels"])


@pytest.mark.skipif(not hasattr(rdBase, "CaptureErrorLog"), reason="RDKit keeps its reasons")
def test_errors_give_their_own_reasons_on_threads_and_print_nothing(capfd):
    def attempt(smiles):
        with pytest.raises(ConversionError, match=BAD[smiles]):
            from_smiles(smiles)

    before = rdBase.LogStatus()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(attempt, list(BAD) * 10))
    assert capfd.readouterr() == ("", "")
    assert rdBase.LogStatus() == before


def test_a_batch_names_the_position_at_fault():
    assert from_many_smiles(["CO", "CN"]) == [from_smiles("CO"), from_smiles("CN")]
    with pytest.raises(BadSmiles, match=r"smiles\[1\]: 'C1' is not valid") as caught:
        from_many_smiles(["CO", "C1"])
    assert caught.value.position == 1


def test_without_rdkit_the_error_says_what_to_install():
    code = "import sys; sys.modules['rdkit'] = None; import graphkin.convert.molecules"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "GraphkinError: reading molecules needs RDKit: pip install rdkit" in done.stderr


@pytest.mark.parametrize(
    "forms",
    [
        ["CCC(=O)O[K]", "CCC(=O)[O-].[K+]", "CCC(=O)O"],
        ["CCS(C)=O", "CC[S+](C)[O-]"],
        ["C[C@H]([NH3+])c1ccccc1.[Cl-].O", "C[C@H](N)c1ccccc1"],
    ],
)
def test_standardize_makes_forms_of_one_compound_equal(read, forms, capfd):
    graphs = read("m.smi", "\n".join(forms), standardize=True)
    parent = Chem.MolToSmiles(rdMolStandardize.ChargeParent(Chem.MolFromSmiles(forms[0])))
    capfd.readouterr()
    for form, graph in zip(forms, graphs, strict=True):
        assert atoms(graph) == atoms(from_smiles(form, True)) == atoms(from_smiles(parent))
        assert graph.get("stereo") == graphs[0].get("stereo")
        assert graph["metadata"] == {"smiles": form}
    assert atoms(from_smiles(forms[0])) != atoms(from_smiles(forms[1]))
    assert capfd.readouterr() == ("", "")


def test_standardize_refuses_what_it_cannot_do():
    with pytest.raises(ConversionError, match=r"valence.*cannot be standardized"):
        from_smiles("F[Si](F)(F)(F)(F)F.[Na+]", standardize=True)
