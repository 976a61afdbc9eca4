import pytest


@pytest.fixture(scope="session")
def digits_model():
    from causal.models.diffusers_models import load_model

    return load_model(device="cpu")
