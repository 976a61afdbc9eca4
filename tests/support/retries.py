"""Checking and retrying given pictures, as the Check and Retry node does."""

from causal.pipeline.edit import edit_job, uncomposited_job
from causal.pipeline.editors import RecipeEditor
from causal.pipeline.recipes import editor_from_recipe
from causal.pipeline.result import Result


def check_and_retry(recipe, vae, plan, judge, source, edited, retries):
    editor = RecipeEditor(editor_from_recipe(recipe, vae, source, edited, plan), edited)
    return Result.collect(edit_job(uncomposited_job(plan, source, retries), editor, judge))
