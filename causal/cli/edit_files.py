"""Editing files one by one, going on past bad ones and skipping what is already done."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ..editing import BDCLS, SEARCH_EFFORTS, Meter
from ..editing.masks import mask_warnings
from ..errors import CausalError
from ..graph import to_text
from ..model import Model, Settings
from ..models.diffusers_models import load_model
from ..photos import fit
from ..picture_files import ENDINGS, png, read_bytes, read_picture, write_whole
from ..pictures import rgb
from ..pipeline import make_editor
from ..plan import Plan
from ..report import Report, counted, paragraph, warning
from .manifest import Manifest, digest
from .options import read_plan

PROMPTS_KEPT = 256
"""Files share their prompts, so each is encoded once. One of SDXL's takes 0.6 MB."""


class BadFile(CausalError):
    """Something is wrong with one picture, and the others can go ahead."""


def edit_files(options: Namespace) -> None:
    manifest = Manifest(options.out)
    sources = _sources(options.images, manifest)
    plan = read_plan(options, pictures=len(sources))
    keep = None if options.keep is None else _read_mask(options.keep)
    _say(*plan.report().warnings, *map(warning, mask_warnings(None, keep)))
    model = load_model(options.model)
    model = replace(model, encode_text=lru_cache(PROMPTS_KEPT)(model.encode_text))
    run = _Run(options, model, _settings(model, options), plan, keep, manifest, sources)
    written, failed = 0, 0
    for number, source in enumerate(tqdm(sources, "Pictures", unit="picture", disable=None)):
        try:
            written += run.edit(number, source)
        except BadFile as error:
            failed += 1
            _say(paragraph(f"Skipped: {error}"))
    done = (len(sources) - failed) * plan.variations - written
    print(f"Wrote {counted(written, 'picture')} to {options.out}; {done} done before.")
    if failed:
        raise CausalError(f"{failed} of {counted(len(sources), 'file')} could not be edited.")


@dataclass
class _Run:
    options: Namespace
    model: Model
    settings: Settings
    plan: Plan
    keep: Tensor | None
    manifest: Manifest
    sources: Sequence[Path]
    _stems: dict[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        options, plan, settings = self.options, self.plan, self.settings
        assert isinstance(settings.method, BDCLS)
        files = {name: getattr(options, name) for name in ("table", "keep")}
        self.inputs = {path.resolve() for path in (*self.sources, *files.values()) if path}
        self.recipe = {
            "model": options.model,
            "graph_sha256": digest(to_text(plan.world.graph).encode()),
            **{f"{name}_sha256": path and digest(read_bytes(path)) for name, path in files.items()},
            "facts": dict(plan.rows[0].facts),
            "change": dict(plan.change),
            "scene": options.scene,
            "descendants": plan.descendants,
            "seed": plan.seed,
            **{name: getattr(settings, name) for name in ("steps", "cfg", "skip", "negative")},
            "strength": settings.method.strength,
            "search": next(k for k, v in SEARCH_EFFORTS.items() if v == settings.method.search),
        }

    def edit(self, number: int, source: Path) -> int:
        """Write the variations of one source that are missing, and return how many."""
        try:
            data = read_bytes(source)
            picture, profile = read_picture(data, source)
        except CausalError as error:
            raise BadFile(str(error)) from error
        missing = self._missing(source, digest(data))
        if not missing:
            return 0
        model = self.model
        fitted = fit(picture, model.side**2, model.multiple, self.keep)
        editor = make_editor(model, self.plan, fitted.pictures, self.settings, fitted.keep, number)
        editor = editor.select(list(missing))
        total = len(missing) * editor.passes()
        with tqdm(total=total, desc="Passes", unit="pass", leave=False, disable=None) as bar:
            edited = editor.run(meter=Meter(lambda passes, _: bar.update(passes - bar.n)))
        for latent, (variation, recipe) in zip(edited.latent, missing.items(), strict=True):
            row = self.plan.rows[number * self.plan.variations + variation]
            data = png(fitted.restore(model.vae.decode(latent[None]))[0], profile)
            made = {
                "source": str(source),
                "picture": number,
                "variation": variation,
                "source_prompt": row.source_prompt,
                "target_prompt": row.target_prompt,
                "drawn": dict(row.drawn),
                "passes": round(edited.passes / len(missing)),
                "sha256": digest(data),
            }
            # The entry goes first: after a crash, an entry with no file is simply made again.
            self.manifest.add(recipe | made)
            write_whole(self.options.out / recipe["file"], data)
        return len(missing)

    def _missing(self, source: Path, source_digest: str) -> dict[int, dict[str, Any]]:
        if (first := self._stems.setdefault(source.stem.casefold(), source)) != source:
            raise BadFile(f"{source} and {first} would give edits of the same name. Rename one.")
        missing = {}
        for variation in range(self.plan.variations):
            path = self.options.out / f"{source.stem}_{variation}.png"
            recipe = {"file": path.name, "source_sha256": source_digest} | self.recipe
            if path.resolve() in self.inputs:
                raise BadFile(f"The edit of {source} would replace {path}, an input. Change --out.")
            if self.manifest.holds(recipe):
                continue
            if path.exists() and not self.options.replace:
                raise BadFile(
                    f"{path} exists, and is not this edit of {source}. Use another --out, or add "
                    "--replace."
                )
            missing[variation] = recipe
        return missing


def _sources(named: Iterable[Path], manifest: Manifest) -> list[Path]:
    """Each file once. A folder gives its pictures by name, less the edits written into it."""
    edits = {manifest.path.parent.resolve() / name for name in manifest.entries}
    found: dict[Path, Path] = {}
    for path in named:
        files = [path]
        if path.is_dir():
            files = sorted(f for f in path.iterdir() if f.suffix.lower() in ENDINGS)
            files = [f for f in files if not f.name.startswith(".") and f.resolve() not in edits]
            if not files:
                raise CausalError(f"{path} holds no pictures ({', '.join(ENDINGS)}).")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _read_mask(path: Path) -> Tensor:
    """White on black. Where the file is transparent, nothing is kept."""
    picture, _ = read_picture(read_bytes(path), path)
    opacity = picture[..., 3] if picture.shape[-1] == 4 else torch.ones(())
    return rgb(picture).mean(-1) * opacity


def _settings(model: Model, options: Namespace) -> Settings:
    def given(**values: Any) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value is not None}

    method = model.settings.method
    assert isinstance(method, BDCLS)
    method = replace(
        method, **given(strength=options.strength, search=SEARCH_EFFORTS.get(options.search))
    )
    chosen = given(
        steps=options.steps, cfg=options.cfg, skip=options.skip, negative=options.negative
    )
    return replace(model.settings, method=method, **chosen)


def _say(*blocks: Any) -> None:
    for block in blocks:
        tqdm.write(str(Report(block)), file=sys.stderr)
