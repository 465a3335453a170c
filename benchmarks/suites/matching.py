"""Substructure search and identical groups against RDKit. Each side starts from read molecules.

`python -m benchmarks.suites.matching N` takes only the first N molecules of each file.
"""

import csv
import gzip
import sys
from collections import defaultdict
from functools import partial

from rdkit import Chem, RDLogger
from rdkit.Chem import rdSubstructLibrary

from benchmarks.harness import datasets, speedup_header, speedup_row, timed
from graphkin.convert.molecules import from_smiles
from graphkin_kernels import GraphBatch
from graphkin_kernels.runtime import Account
from graphkin_kernels.search import MATCH, Pattern, identity_classes, match_index
from graphkin_kernels.search.matches import match_rows

THREADS = 2


def smiles_in(name):
    path = datasets() / "substructure" / name
    with (gzip.open if name.endswith(".gz") else open)(path, "rt") as file:
        return [line.split()[0] for line in file]


def read_both(smiles):
    """Those that RDKit accepts, as its molecules and as our graphs."""
    pairs = [(mol, text) for text in smiles if (mol := Chem.MolFromSmiles(text))]
    graphs = GraphBatch.from_graphs([from_smiles(text) for _, text in pairs])
    return [mol for mol, _ in pairs], graphs


def their_library(molecules):
    holder = rdSubstructLibrary.MolHolder()
    for molecule in molecules:
        holder.AddMol(molecule)
    library = rdSubstructLibrary.SubstructLibrary(holder)
    rdSubstructLibrary.AddPatterns(library, numThreads=THREADS)  # a PatternHolder
    return library


def their_hits(library, queries):
    options = {"useChirality": False, "numThreads": THREADS, "maxResults": -1}
    return [library.GetMatches(query, **options) for query in queries]


def our_hits(index, patterns):
    account = Account(work="", cure="")
    return [match_rows(index, pattern, account)[0].found for pattern in patterns]


def substructures(most):
    molecules, graphs = read_both(smiles_in("molecules.smi.gz")[:most])
    index = timed(lambda: match_index(graphs), repeats=3)
    library = timed(lambda: their_library(molecules), repeats=1)
    speedup_row(f"Index of {len(graphs):,} molecules", "SubstructLibrary", library, index)
    for name in ("fragments.smi", "pieces.smi"):
        texts = smiles_in(name)
        queries, patterns = list(map(Chem.MolFromSmiles, texts)), list(map(Pattern.read, texts))
        ours = timed(partial(our_hits, index.result, patterns), repeats=3)
        theirs = timed(partial(their_hits, library.result, queries), repeats=1)
        for text, our_rows, their_rows in zip(texts, ours.result, theirs.result, strict=True):
            assert our_rows.tolist() == sorted(their_rows), text
        work = f"{len(texts)} patterns of {name}, {sum(map(len, ours.result)):,} hits"
        speedup_row(work, "SubstructLibrary", theirs, ours)


def their_groups(molecules):
    groups = defaultdict(list)
    for row, molecule in enumerate(molecules):
        groups[Chem.MolToSmiles(molecule)].append(row)
    return sorted(group for group in groups.values() if len(group) > 1)


def our_groups(graphs):
    groups = defaultdict(list)
    classes = identity_classes(MATCH.represent(graphs))
    assert not classes.undecided
    for row, first in enumerate(classes.firsts.tolist()):
        groups[first].append(row)
    return sorted(group for group in groups.values() if len(group) > 1)


def identical_groups(most):
    with gzip.open(datasets() / "HIV.csv.gz", "rt") as file:
        smiles = [row["smiles"] for row in csv.DictReader(file)][:most]
    # HIV has next to no copies of its own, so one molecule in twenty comes again, respelled.
    again = filter(None, map(Chem.MolFromSmiles, smiles[::20]))
    smiles += [Chem.MolToRandomSmilesVect(molecule, 1, randomSeed=1)[0] for molecule in again]
    molecules, graphs = read_both(smiles)
    ours = timed(lambda: our_groups(graphs), repeats=3)
    theirs = timed(lambda: their_groups(molecules), repeats=1)
    assert ours.result == theirs.result, set(map(tuple, ours.result)) ^ set(
        map(tuple, theirs.result)
    )
    work = f"{len(ours.result):,} identical groups among {len(graphs):,} of HIV"
    speedup_row(work, "canonical SMILES", theirs, ours)


if __name__ == "__main__":
    RDLogger.DisableLog("rdApp.*")
    most = int(sys.argv[1]) if sys.argv[1:] else None
    speedup_header()
    substructures(most)
    identical_groups(most)
