"""Checking and retrying given pictures, as the Check and Retry node does."""

from causal.pipeline.sampler import editor_that_made
from causal.pipeline.step_by_step import carry_out


def check_and_retry(recipe, vae, plan, judge, source, edited, retries):
    editor = editor_that_made(recipe, vae, source, edited, plan)
    return carry_out(editor, plan, source, judge, retries, edited=edited)
