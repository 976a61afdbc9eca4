"""Converting ComfyUI's CONDITIONING, and refusing what cannot be blended or is miswired."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from ...causal.editing.diffusion import Conditioning, LatentEditor, Method, Setup, Steering
from ...causal.editing.diffusion.conditioning import same
from ...causal.errors import CausalError
from ...causal.pictures.batch_index import BatchIndex
from ...causal.text.phrasing import pluralize

TAG = "causal_edit"
POOLED = "pooled_output"
INHERITED = {
    "control": "a ControlNet",
    "gligen": "a GLIGEN box",
    "hooks": "a hook",
    "concat_latent_image": "an inpainting picture",
    "concat_mask": "an inpainting mask",
    "reference_latents": "a reference picture",
}
"""What the model reads from the source alone, so the target gets the source's."""
INHERITED_SETTINGS = ("control_apply_to_uncond", "reference_latents_method")


@dataclass(frozen=True)
class Tag:
    """Marks conditioning from Backdoor Set. Stock nodes such as Apply ControlNet pass it on."""

    role: str
    rows: BatchIndex
    tokens: int
    lengths: tuple[int, ...] | None
    steering: Steering | None
    plan: Any


@dataclass(frozen=True, eq=False)
class WiredEditor(LatentEditor):
    """What an editor wire carries: the recipe, and what Restore Photo needs to finish its edits."""

    plan: Any = None
    """None if the prompts did not come from a plan."""
    reach: Tensor | None = None
    """Where the first attempts could change the latent, if they were confined."""


def as_conditioning(prompt: Conditioning) -> list[Any]:
    """Return a prompt as ComfyUI's CONDITIONING."""
    return [[prompt.context, {**prompt.extras, POOLED: prompt.pooled}]]


def tag_conditioning(
    prompt: Conditioning,
    role: str,
    rows: BatchIndex,
    steering: Steering | None = None,
    plan: Any = None,
) -> list[Any]:
    """Return a plan's source or target prompt as CONDITIONING that carries a `Tag`."""
    tag = Tag(role, rows, prompt.tokens, prompt.lengths, steering, plan)
    return as_conditioning(replace(prompt, extras={**prompt.extras, TAG: tag}))


class TextEncoder:
    """A CLIP input as the function that the pipeline asks for."""

    def __init__(self, clip: Any) -> None:
        if clip is None:
            raise CausalError(
                "The clip input is empty: this checkpoint has no text encoder. "
                "Load one with a CLIP loader and wire that."
            )
        self.clip = clip
        self.extras: Any = None

    def __call__(self, text: str) -> Conditioning:
        """Encode one prompt."""
        tokens = self.clip.tokenize(text)
        prompt = _single(self.clip.encode_from_tokens_scheduled(tokens), "clip's")
        if isinstance(tokens, dict):  # By encoder: "l" and "g" are the CLIPs.
            prompt = replace(prompt, windows=max(len(tokens.get(name, [[]])) for name in "lg"))
        self.extras = prompt.extras if self.extras is None else self.extras
        if not same(self.extras, prompt.extras):
            raise CausalError(
                "This text encoder attaches its own data to each prompt, so prompts cannot share "
                "a batch. Encode the source and the target with two CLIP Text Encode nodes."
            )
        return prompt


def read_source(conditioning: Any, pictures: int) -> tuple[Conditioning, BatchIndex, int]:
    """Return the source prompt, the rows that it makes of so many pictures, and its plan's seed."""
    source = _single(conditioning, "source")
    tag = _tag_of(conditioning)
    if tag is not None and tag.rows.pictures != pictures:
        raise CausalError(
            f"The plan is for {pluralize(tag.rows.pictures, 'picture')}, but the latent holds "
            f"{pictures}. Wire the same pictures into VAE Encode and into Causal Plan or "
            "Backdoor Set."
        )
    return (
        (source, BatchIndex.of(pictures), 0) if tag is None else (source, tag.rows, tag.plan.seed)
    )


def read_negative(conditioning: Any) -> tuple[Conditioning, ...]:
    """Return the negative's entries. It is never blended, so it may be combined or timed."""
    return tuple(_prompt(entry, "negative") for entry in conditioning)


def read_editor(
    setup: Setup, conditioning: Any, method: Method, keep: Tensor | None
) -> WiredEditor:
    """Return the edit toward this target, with the plan's steering if it came from a plan."""
    target = _read_target(conditioning, setup.source, setup.rows)
    tag = _tag_of(conditioning)
    steering, plan = (tag.steering, tag.plan) if tag else (None, None)
    return WiredEditor(setup, target, method, keep, steering, plan=plan)


def _read_target(conditioning: Any, source: Conditioning, rows: BatchIndex) -> Conditioning:
    target = _single(conditioning, "target")
    tag = _tag_of(conditioning)
    if tag is not None and tag.rows != rows:
        raise CausalError(
            f"The target is for {tag.rows}, but the source is for {rows}. "
            "Take both from the same Backdoor Set."
        )
    if target.context.shape[2] != source.context.shape[2]:
        raise CausalError("Source and target come from different text encoders. Use one CLIP.")
    for key, what in INHERITED.items():
        if key in target.extras and not same(target.extras[key], source.extras.get(key)):
            raise CausalError(
                f"The target conditioning has {what} that the source lacks. Apply it to the "
                "source, before the inversion: the target inherits it."
            )
    keys = (*INHERITED, *INHERITED_SETTINGS)
    inherited = {key: source.extras[key] for key in keys if key in source.extras}
    return replace(target, extras={**target.extras, **inherited})


def _tag_of(conditioning: Any) -> Tag | None:
    return conditioning[0][1].get(TAG)


def _single(conditioning: Any, role: str) -> Conditioning:
    if len(conditioning) != 1:
        raise CausalError(
            f"The {role} conditioning combines {len(conditioning)} entries, which cannot be "
            "blended. Write one prompt, or join prompts with Conditioning (Concat)."
        )
    prompt = _prompt(conditioning[0], role)
    if prompt.is_timed:
        raise CausalError(
            f"The {role} conditioning covers only some steps, and the others would have no "
            "prompt. Remove its timestep range; use skip or first_thetas to time the edit."
        )
    return prompt


def _prompt(entry: Any, role: str) -> Conditioning:
    context, extras = entry[0], dict(entry[1])
    if "area" in extras or "mask" in extras:
        raise CausalError(
            f"The {role} conditioning is limited to an area, which an edit cannot follow. "
            "Remove the area, and wire a keep mask or a noise mask to limit the edit."
        )
    tag = extras.pop(TAG, None)
    # A negative made from the source by ConditioningZeroOut still carries the source's tag.
    if tag is not None and tag.role != role and context.any():
        raise CausalError(
            f"Backdoor Set's {tag.role} output is wired to the {role} input. The source goes to "
            "the inversion's source, and the target to the sampler's target."
        )
    if _has_keyframes(extras.get("hooks")):
        raise CausalError(
            f"The {role} conditioning has a hook with keyframes. They only move forward, and an "
            "edit visits noise levels out of order. Remove the keyframes, or use a LoRA loader."
        )
    mask = extras.get("attention_mask")
    if isinstance(mask, Tensor) and bool((mask == 1).all()):
        del extras["attention_mask"]  # It hides nothing, and would tie the prompt to one length.
    pooled = extras.pop(POOLED, None)
    pooled = None if pooled is None else pooled.cpu()  # Under --gpu-only they are on the GPU.
    return Conditioning(context.cpu(), pooled, extras, _own_lengths(tag, context, role))


def _has_keyframes(hooks: Any) -> bool:
    frames = (
        frame for hook in getattr(hooks, "hooks", ()) for frame in hook.hook_keyframe.keyframes
    )
    return any(frame.start_percent > 0 for frame in frames)


def _own_lengths(tag: Tag | None, context: Tensor, role: str) -> tuple[int, ...] | None:
    """Backdoor Set fills shorter prompts by repeating them, which later nodes may build on."""
    if tag is None or tag.lengths is None:
        return None
    if context.shape[:2] == (len(tag.lengths), tag.tokens):
        return tag.lengths
    if any(tag.tokens % length for length in tag.lengths):
        raise CausalError(
            f"The {role} conditioning was joined to other text after Backdoor Set, which this "
            "text encoder's uneven prompts do not allow. Put that text in the scene."
        )
    return None
