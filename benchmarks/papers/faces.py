"""Monteiro et al.'s test on real faces, and their curve of partial abduction.

    python -m benchmarks.papers.faces WORK --utkface FOLDER --smiles FOLDER

The folders are clones of github.com/xerow03/UTKFace and github.com/hromi/SMILEsmileD. The second
only checks the labels of smiles.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from PIL import Image

from causal.text.report import Report, table

from . import face_labels
from .abduction import Point, abducting, draw
from .study import Figures, Study, add_study_flags, mean_of, shown

GRAPH = """\
age: young, old
smiling: no "serious", yes "smiling"
glasses: no "bare eyes", yes "glasses"
hair: dark "dark hair", grey "grey hair"
age -> glasses
age -> hair
age <-> smiling
"""
CHANGES = {
    "Older": "age = old",
    "Younger": "age = young",
    "Smile": "smiling = other",
    "Glasses": "glasses = other",
}
CURVES = ("Older", "Smile")


def curve(study: Study, name: str) -> list[Point]:
    editors = {str(levels): settings for levels, settings in abducting(study.model()).items()}
    figures = study.compare(f"{name}-abduction", CHANGES[name], editors)
    return [(int(n), shown(f), mean_of(f, "composition")) for n, f in figures.items()]


def summary(results: dict[str, Figures]) -> Report:
    """Each change counts equally. A rate that is outside its bound is marked with a star."""
    rates = [
        (name, label, rate["bound"])
        for name, figures in results.items()
        for label, rate in figures["ours"]["rates"].items()
    ]

    def row(editor: str) -> list[str]:
        own = {name: figures[editor] for name, figures in results.items()}
        shares = (f"{shown(each):.0%}" for each in own.values())
        kept, *distances = (
            fmean(mean_of(each, column) for each in own.values())
            for column in ("kept", "composition", "reversibility")
        )
        measured = (own[name]["rates"][label] for name, label, _ in rates)
        marked = (f"{r.get('mean', 0):.2f}{'*' * (r['verdict'] == 'outside')}" for r in measured)
        return [editor, *shares, f"{kept:.0%}", *(f"{each:.1f}" for each in distances), *marked]

    header = ["Editor", *results, "Kept", "Composition", "Reversibility"]
    bounds = ["Bound", *[""] * (len(header) - 1), *(f"{a:.2f} to {b:.2f}" for *_, (a, b) in rates)]
    header += [f"{name}: {label}" for name, label, _ in rates]
    return Report(table(header, [*map(row, results["Older"]), bounds]))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_study_flags(parser, pictures=64)
    parser.add_argument("--utkface", type=Path, required=True)
    parser.add_argument("--smiles", type=Path)
    parser.add_argument("--faces", type=int, default=6000, help="to label")
    options = parser.parse_args(arguments)
    if not (options.work / "train" / "metadata.csv").exists():
        labeller, test = face_labels.Labeller(), 4 * options.pictures
        if options.smiles:
            agreement = face_labels.smile_agreement(labeller, options.smiles, 400)
            print(f"The labeller agrees with SMILEsmileD on {agreement:.0%} of 400 faces.\n")
        face_labels.write_folders(options.work, labeller, options.utkface, options.faces, test)
    study = Study(options.work, GRAPH, options.steps, options.pictures)
    print(summary({name: study.compare_all(name, do) for name, do in CHANGES.items()}).markdown())
    curves = {name: curve(study, name) for name in CURVES}
    rows = [(name, n, f"{a:.0%}", f"{b:.1f}") for name in curves for n, a, b in curves[name]]
    print(f"\n{Report(table(('Change', 'Abducted', 'Shown', 'Composition'), rows)).markdown()}")
    Image.fromarray(draw(curves)).save(options.work / "abduction.png")


if __name__ == "__main__":
    main()
