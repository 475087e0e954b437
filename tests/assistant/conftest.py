import pytest

from tests.assistant.chat_harness import ChatHarness
from tests.support.fake_gemini import run_fake_gemini


@pytest.fixture
def gemini():
    with run_fake_gemini() as server:
        yield server


@pytest.fixture
def settings(settings, gemini):
    return gemini.configure_settings(settings)


@pytest.fixture
def chat(harness, gemini):
    return ChatHarness(harness, gemini)
