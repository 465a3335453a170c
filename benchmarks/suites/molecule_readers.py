"""Each reader of molecules against the parser beneath it, which runs on one core.

Both sides hand over one molecule at a time, and both are checked by the numbers of bonds.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from rdkit import Chem, rdBase
from rdkit.Chem import AllChem

from benchmarks.harness import datasets, duration, print_header, print_row, timed
from graphkin import read_graphs

SMALL, LARGE, PLACED = 2_000, 20_000, 100
PEAK_MEMORY = """
import sys
from graphkin import read_graphs
sum(1 for _ in read_graphs(sys.argv[1]))
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def main():
    rdBase.DisableLog("rdApp.*")
    hiv = datasets() / "HIV.csv.gz"
    with gzip.open(hiv, "rt") as file:
        header, *rows = csv.reader(file)
    print_header("File", "Parser's time", "Ours", "Ratio")
    compare(f"SMILES, all {len(rows):,} of HIV", hiv, parse_csv)
    compare("The same, kept in a list", hiv, parse_csv, collect=list)
    rows = [row for row in rows[: SMALL + 10] if Chem.MolFromSmiles(row[0])][:SMALL]
    placed = [with_coordinates(row[0]) for row in rows[:PLACED]]
    formats = {
        "csv.gz": (lambda path, n: write_csv(path, header, rows * (n // SMALL)), parse_csv),
        "xlsx": (lambda path, n: write_xlsx(path, header, rows * (n // SMALL)), parse_xlsx),
        "parquet": (
            lambda path, n: write_parquet(path, header, rows * (n // SMALL)),
            parse_parquet,
        ),
        "sdf": (repeated(sdf_text(header, rows), SMALL), Chem.ForwardSDMolSupplier),
        "mol2": (repeated("".join(map(mol2_text, placed)), PLACED), parse_mol2),
        "pdb": (repeated("".join(map(Chem.MolToPDBBlock, placed)), PLACED), parse_pdb),
    }
    with tempfile.TemporaryDirectory() as folder:
        memory = {}
        for suffix, (write, parse) in formats.items():
            paths = [Path(folder, f"{count}.{suffix}") for count in (SMALL, LARGE)]
            for count, path in zip((SMALL, LARGE), paths, strict=True):
                write(path, count)
                compare(f"{suffix}, {count:,} molecules", path, parse)
            memory[suffix] = list(map(peak_megabytes, paths))
    print_header("Peak memory of the reading process", f"{SMALL:,}", f"{LARGE:,}", "Ratio")
    for suffix, (small, large) in memory.items():
        print_row(suffix, f"{small:.0f} MB", f"{large:.0f} MB", f"{large / small:.2f}x")


def compare(work, path, parse, collect=iter):
    def run(molecules, count_bonds):
        return timed(lambda: list(map(count_bonds, collect(molecules()))), repeats=1)

    ours = run(lambda: read_graphs(path), lambda graph: len(graph["edges"]))
    theirs = run(lambda: parse(str(path)), lambda molecule: molecule and bond_counts(molecule))
    # RDKit refuses a few metal complexes.
    assert all(b is None or a in b for a, b in zip(ours.result, theirs.result, strict=True))
    assert theirs.result.count(None) <= len(theirs.result) / 20
    ratio = ours.seconds / theirs.seconds
    times = map(duration, (theirs.seconds, ours.seconds))
    print_row(work, *times, f"{ratio:.2f}x")


def bond_counts(molecule):
    """With and without the hydrogens that RDKit keeps as atoms."""
    bonds = molecule.GetNumBonds()
    return bonds, bonds - molecule.GetNumAtoms() + molecule.GetNumHeavyAtoms()


def peak_megabytes(path):
    """Linux only. Worker processes hold one batch each, and are not counted."""
    return (
        int(subprocess.check_output([sys.executable, "-Wignore", "-c", PEAK_MEMORY, path])) / 1024
    )


def repeated(text, molecules):
    return lambda path, count: path.write_text(text * (count // molecules))


def write_csv(path, header, rows):
    with gzip.open(path, "wt", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def parse_csv(path):
    with gzip.open(path, "rt", newline="") as file:
        yield from (Chem.MolFromSmiles(row["smiles"]) for row in csv.DictReader(file))


def write_xlsx(path, header, rows):
    book = openpyxl.Workbook()
    for row in [header, *rows]:
        book.active.append(row)
    book.save(path)


def parse_xlsx(path):
    sheet = openpyxl.load_workbook(path, read_only=True).active
    return (Chem.MolFromSmiles(row[0]) for row in sheet.iter_rows(min_row=2, values_only=True))


def write_parquet(path, header, rows):
    pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), header), path)


def parse_parquet(path):
    return (Chem.MolFromSmiles(row["smiles"]) for row in pq.read_table(path).to_pylist())


def sdf_text(header, rows):
    records = []
    for row in rows:
        fields = (f"> <{key}>\n{cell}\n\n" for key, cell in zip(header[1:], row[1:], strict=True))
        records.append(Chem.MolToMolBlock(Chem.MolFromSmiles(row[0])) + "".join(fields) + "$$$$\n")
    return "".join(records)


def with_coordinates(smiles):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    if AllChem.EmbedMolecule(molecule, randomSeed=1) < 0:
        AllChem.Compute2DCoords(molecule)
    return molecule


def mol2_text(molecule):
    molecule = Chem.Mol(molecule)
    Chem.Kekulize(molecule)
    lines = ["@<TRIPOS>MOLECULE", "*****", f"{molecule.GetNumAtoms()} {molecule.GetNumBonds()}"]
    lines += ["SMALL", "NO_CHARGES", "", "@<TRIPOS>ATOM"]
    for atom, place in zip(
        molecule.GetAtoms(), molecule.GetConformer().GetPositions(), strict=True
    ):
        symbol = atom.GetSymbol()
        hybrid = {"SP": ".1", "SP2": ".2"}.get(atom.GetHybridization().name, ".3")
        kind = symbol + hybrid if symbol in ("C", "N", "O", "S", "P") else symbol
        lines.append(
            "{} {} {:.4f} {:.4f} {:.4f} {}".format(atom.GetIdx() + 1, symbol, *place, kind)
        )
    lines.append("@<TRIPOS>BOND")
    for number, bond in enumerate(molecule.GetBonds(), 1):
        ends = f"{bond.GetBeginAtomIdx() + 1} {bond.GetEndAtomIdx() + 1}"
        lines.append(f"{number} {ends} {bond.GetBondTypeAsDouble():.0f}")
    return "\n".join(lines) + "\n"


def parse_mol2(path):
    start = "@<TRIPOS>MOLECULE"
    return (Chem.MolFromMol2Block(start + rest) for rest in Path(path).read_text().split(start)[1:])


def parse_pdb(path):
    return map(Chem.MolFromPDBBlock, Path(path).read_text().split("\nEND\n")[:-1])


if __name__ == "__main__":
    main()
