"""Token counts, from each provider's way of stating them."""

from runlane.messages.message import Usage
from runlane.model.loose import Record, count, first, mapping, objects, string


def exclusive_usage(fresh: object, output: object, cache_read: object = None, cache_write: object = None) -> Usage:
    """From counts whose input leaves out the cached tokens, as ours does."""
    return Usage(count(fresh), count(output), count(cache_read), count(cache_write))


def inclusive_usage(whole_input: object, output: object, cache_read: object, cache_write: object = None) -> Usage:
    """From counts whose input contains the cached tokens."""
    usage = exclusive_usage(whole_input, output, cache_read, cache_write)
    read, write = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    # Some writers promise an inclusive count and leave out the writes, or all of it. Only the sizes give that away.
    for cached in (read + write, read):
        if usage.input_tokens is not None and usage.input_tokens >= cached:
            usage.input_tokens -= cached
            break
    return usage


def gemini_usage(prompt: object, tool_prompt: object, output: object, thoughts: object, cached: object) -> Usage:
    """From Gemini's counts, which state a built-in tool's input and the thinking apart."""
    return inclusive_usage(_sum(prompt, tool_prompt), _sum(output, thoughts), cached)


def read_usage(value: object, service_tier: object = None) -> Usage | None:
    """The counts in a `usage` object of OpenAI's two APIs and their imitators, of Anthropic, or of LangChain.

    OpenAI states the `service_tier` beside that object, and Anthropic within it.
    """
    stated = mapping(value)
    if usage := _own_usage(stated, service_tier):
        # LiteLLM restates Anthropic's usage under OpenAI's keys, and adds the compactions in.
        counted = "compaction" if "prompt_tokens" in stated else None
        usage.side_calls = [call for call in side_calls(stated.get("iterations")) if call["purpose"] != counted] or None
    return usage


def _own_usage(stated: Record, service_tier: object = None) -> Usage | None:
    flat = stated | mapping(stated, "prompt_tokens_details") | mapping(stated, "input_tokens_details")
    flat |= mapping(stated, "input_token_details") | mapping(stated, "cache_creation")
    flat |= mapping(flat, "cache_creation_token_details")
    output = first(stated, "completion_tokens", "output_tokens")
    read = first(flat, *_CACHE_READ)
    write = first(flat, *_CACHE_WRITE)
    if _leaves_out_cache(stated):
        usage = exclusive_usage(stated.get("input_tokens"), output, read, write)
    else:
        usage = inclusive_usage(first(stated, "prompt_tokens", "input_tokens"), output, read, write)
    usage.cache_write_1h_tokens = count(first(flat, "ephemeral_1h_input_tokens", "cache_write_1h_tokens")) or None
    if usage == Usage():
        return None
    usage.speed = special_rate(stated.get("speed"))
    counted_under = next(filter(mapping(stated, "input_token_details").__contains__, _LANGCHAIN_TIERS), None)
    usage.service_tier = special_rate(stated.get("service_tier", service_tier or counted_under))
    return with_total(usage, stated.get("total_tokens")) if "prompt_tokens" in stated else usage


def special_rate(word: object) -> str | None:
    """A speed or service tier, unless it is the standard one."""
    return None if word in ("standard", "default", "auto", "on_demand", "unspecified") else string(word)


def with_total(usage: Usage, total: object) -> Usage:
    """`usage`, with what only its `total` shows: some writers leave a model's thinking out of the output."""
    if not usage.input_tokens or usage.output_tokens is None:
        return usage
    read, write = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    rest = (count(total) or 0) - usage.input_tokens - usage.output_tokens - read - write
    if rest in (read, write, read + write):  # the input never held the cached tokens that were taken off it
        usage.input_tokens += rest
    elif rest > 0:
        usage.output_tokens += rest
    return usage


#: The types of Anthropic's `usage.iterations` whose tokens the counts beside that list leave out.
SIDE_ITERATIONS = ("advisor_message", "compaction")


def side_calls(iterations: object) -> list[Record]:
    """The `purpose`, `model` and tokens of each call that the provider made within a response, and counts apart."""
    apart = (each for each in objects(iterations) if each.get("type") in SIDE_ITERATIONS)
    return [
        {"purpose": each["type"], "model": string(each.get("model")), **usage_fields(_own_usage(each))}
        for each in apart
    ]


def usage_fields(usage: Usage | None) -> Record:
    """A row's token fields."""
    if usage is None:
        return {}
    return {name: tokens for name in Usage.__struct_fields__ if (tokens := getattr(usage, name)) is not None}


#: On these service tiers, LangChain puts the tier's name in the keys of its counts.
_LANGCHAIN_TIERS = ("priority", "flex")
_CACHE_READ = (
    "cached_tokens",
    "cached_input_tokens",
    "cache_read_input_tokens",
    "prompt_cache_hit_tokens",
    "cache_read",
    "cache_read_tokens",
    *(f"{tier}_cache_read" for tier in _LANGCHAIN_TIERS),
)
_CACHE_WRITE = (
    "cache_write_tokens",
    "cache_write_input_tokens",
    "cache_creation_input_tokens",
    "cache_creation",
    *(f"{tier}_cache_creation" for tier in _LANGCHAIN_TIERS),
)


def _leaves_out_cache(usage: Record) -> bool:
    keys = ("cache_read_input_tokens", "cache_creation_input_tokens", "cache_read_tokens")
    return "prompt_tokens" not in usage and any(key in usage for key in keys)


def _sum(*values: object) -> int | None:
    counts = [tokens for tokens in map(count, values) if tokens is not None]
    return sum(counts) if counts else None
