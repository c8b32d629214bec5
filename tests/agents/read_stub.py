"""Has the providers' official SDKs read the stub's replies, which keeps the stub honest."""

import sys
from collections.abc import Callable

import anthropic
import openai
from google import genai

URL = sys.argv[1]
GREETING = "Hello from the stub."
chat = openai.OpenAI(base_url=f"{URL}/v1", api_key="fake", max_retries=0, _strict_response_validation=True)
claude = anthropic.Anthropic(base_url=URL, api_key="fake", max_retries=0)
gemini = genai.Client(api_key="fake", http_options={"base_url": URL})
responses = openai.OpenAI(base_url=f"{URL}/v1", api_key="fake", max_retries=0).responses


def ask_chat(prompt):
    messages = [{"role": "user", "content": prompt}]
    chunks = list(chat.chat.completions.create(model="m", messages=messages, stream=True))
    choices = [choice for chunk in chunks for choice in chunk.choices]
    assert chunks[-1].usage.completion_tokens == 7
    return "".join(choice.delta.content or "" for choice in choices), choices[-1].finish_reason


def ask_responses(prompt):
    with responses.stream(model="m", input=prompt) as stream:
        events = list(stream)
    text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert events[-1].response.output_text == text
    return text, events[-1].response.status


def ask_claude(prompt):
    with claude.messages.stream(model="m", max_tokens=9, messages=[{"role": "user", "content": prompt}]) as stream:
        message = stream.get_final_message()
    assert message.usage.output_tokens == 7
    return "".join(block.text for block in message.content), message.stop_reason


def ask_gemini(prompt):
    chunks = list(gemini.models.generate_content_stream(model="m", contents=prompt))
    usage = chunks[-1].usage_metadata
    assert usage.candidates_token_count + usage.thoughts_token_count == 7
    return "".join(chunk.text or "" for chunk in chunks), chunks[-1].candidates[0].finish_reason.name


def error_of(ask: Callable, prompt):
    try:
        ask(prompt)
    except (openai.APIError, anthropic.APIError, genai.errors.APIError) as error:
        return error
    raise AssertionError(f"{prompt} did not fail in {ask.__name__}")


for ask, stop, length in [
    (ask_chat, "stop", "length"),
    (ask_responses, "completed", "incomplete"),
    (ask_claude, "end_turn", "max_tokens"),
    (ask_gemini, "STOP", "MAX_TOKENS"),
]:
    assert ask("hi") == (GREETING, stop), ask("hi")
    assert ask("stub:length") == ("Half an ", length), ask("stub:length")

for ask, sdk in [(ask_chat, openai), (ask_responses, openai), (ask_claude, anthropic)]:
    for cue, kind in [
        ("401", sdk.AuthenticationError),
        ("403", sdk.PermissionDeniedError),
        ("404", sdk.NotFoundError),
        ("429", sdk.RateLimitError),
        ("context", sdk.BadRequestError),
        ("500", sdk.InternalServerError),
    ]:
        assert isinstance(error_of(ask, f"stub:{cue}"), kind), cue

assert error_of(ask_chat, "stub:quota").code == "insufficient_quota"
assert error_of(ask_gemini, "stub:429").status == "RESOURCE_EXHAUSTED"
assert (ask_claude("stub:refusal")[1], ask_gemini("stub:refusal")[1]) == ("refusal", "SAFETY")
for ask in [ask_chat, ask_claude, ask_gemini]:
    assert "overloaded" in str(error_of(ask, "stub:late-error")).lower()

print("all replies were read")
