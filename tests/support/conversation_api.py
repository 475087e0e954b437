"""Requests to the assistant's conversation endpoints."""

CONVERSATIONS_PATH = "/api/assistant/conversations"


def start_conversation(client, **body):
    """Create a conversation and return its URL path."""
    return f"{CONVERSATIONS_PATH}/{client.post(CONVERSATIONS_PATH, json=body).json()['id']}"


def post_message(client, path, text):
    return client.post(f"{path}/messages", json={"text": text})
