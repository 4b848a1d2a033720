"""Which requests go to a model, and how one is refused."""

from __future__ import annotations

import json
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ENDPOINT = re.compile(
    r"""/(
        (?:deployments/(?P<deployment>[^/]+)/)?
        (?:chat/completions | completions | embeddings | responses(?:/compact|/input_tokens)?)
      | messages(?:/count_tokens)?
      | (?:models|tunedModels|endpoints)/(?P<google>[^/:]+):
        (?:generateContent | streamGenerateContent | embedContent | batchEmbedContents | countTokens
           | rawPredict | streamRawPredict)
      | model/(?P<bedrock>.+)/(?:invoke | invoke-with-response-stream | converse | converse-stream)
      | api/(?:chat | generate | embed)
      | (?P<uncovered>
            (?P<surely>
                (?:v1|deployments/[^/]+)/(?:images/(?:generations|edits|variations) | audio/(?:speech|trans\w+ions))
              | v1/messages/batches
              | models/(?:(?:imagen|veo)[^/:]+:predict(?:LongRunning)? | [^/:]+:batchGenerateContent)
            )
          | batches | videos | interactions  # other services have these too, so the body decides
        )
    )/?$""",
    re.VERBOSE,
)
_MODEL_KEYS = ("model", "previous_response_id", "input_file_id")


def endpoint_of(path: str) -> str | None:
    """The end of a URL's path that names a model API, such as `chat/completions`, or None if there is none."""
    found = _ENDPOINT.search(path)
    return found[1] if found else None


def is_uncovered(path: str) -> bool:
    """Whether a path is of a model API that costs money, and that is not recorded."""
    found = _ENDPOINT.search(path)
    return bool(found and found["uncovered"])


def model_in(path: str) -> str | None:
    """The model that a path names, as Gemini's and Azure's do."""
    found = _ENDPOINT.search(path)
    return found and (found["deployment"] or found["google"] or found["bedrock"])


def is_model_request(path: str, body: object) -> bool:
    """Whether a POST to an endpoint is for a model. Chat services and surveys have `messages` and `responses` too.

    `body` is its decoded JSON. If it has none, the path decides.
    """
    if not isinstance(body, dict):
        return is_surely_for_model(path)
    is_stored_prompt = isinstance(body.get("prompt"), dict)
    return is_surely_for_model(path, ("/chat/completions",)) or is_stored_prompt or any(map(body.get, _MODEL_KEYS))


def is_surely_for_model(
    path: str, endings: tuple[str, ...] = ("/chat/completions", "/v1/responses", "/v1/messages", "/v1/embeddings")
) -> bool:
    """Whether a POST is for a model, judged by its path alone."""
    found = _ENDPOINT.search(path)
    return path.endswith(endings) or model_in(path) is not None or bool(found and found["surely"])


def refusal(httpx: Any, reason: str) -> Any:
    """A response that every SDK raises as an error, and does not retry."""
    error = {"type": "runlane_refused", "code": 400, "status": "FAILED_PRECONDITION", "message": reason}
    headers = {"content-type": "application/json", "x-should-retry": "false"}
    body = json.dumps({"type": "error", "error": error}).encode()
    return httpx.Response(400, headers=headers, stream=httpx.ByteStream(body))
