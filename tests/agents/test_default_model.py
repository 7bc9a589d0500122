import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from apps.agents.choice import default_model
from tests.support.people import apply, manifest


@pytest.fixture
def saved_default(server):
    """Never committed, so the shared server does not see it."""
    with transaction.atomic():
        apply(
            manifest("ModelProvider", "saved", type="ollama", baseUrl="http://127.0.0.1:1"),
            manifest(
                "ModelProfile",
                "default",
                provider={"name": "saved"},
                model={"name": "small"},
                generation={"temperature": 0.5},
            ),
        )
        yield
        transaction.set_rollback(True)


def test_with_nothing_set_the_stand_in_answers(server):
    assert default_model().is_stand_in


@pytest.mark.parametrize(
    ("variables", "label", "address"),
    [
        ({}, "ollama:small", "http://127.0.0.1:1"),
        ({"AI_MODEL": "large"}, "ollama:large", "http://127.0.0.1:1"),
        ({"AI_BASE_URL": "http://127.0.0.1:2"}, "ollama:small", "http://127.0.0.1:2"),
        ({"AI_PROVIDER": " Anthropic ", "AI_MODEL": "c"}, "anthropic:c", ""),
    ],
)
def test_variables_override_the_saved_default(
    saved_default, monkeypatch, variables, label, address
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    model = default_model()
    assert (model.label, model.endpoint.base_url) == (label, address)
    assert model.settings.generation.temperature == 0.5


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AI_PROVIDER": "opneai"}, "AI_PROVIDER must be one of"),
        ({"AI_PROVIDER": "openai"}, "Set AI_MODEL"),
        ({"AI_PROVIDER": "openai-compatible", "AI_MODEL": "m"}, "needs AI_BASE_URL"),
        ({"AI_BASE_URL": "localhost:8080", "AI_MODEL": "m"}, "AI_BASE_URL: An address starts"),
    ],
)
def test_a_wrong_variable_is_named(server, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=cause):
        default_model()
