"""Names the class of a result in the log, and finds it again among the classes that are already loaded."""

import sys
from collections.abc import Callable, Iterable, Iterator
from types import GenericAlias, SimpleNamespace
from typing import Any, TypeVar, get_args

import msgspec

from runlane.record.resume.errors import NotRestorable
from runlane.record.resume.objects import full_name, has_only_attributes, module_of

_FROM_TEXT = {"pathlib:PurePath", "pathlib._local:PurePath", "fractions:Fraction", "pydantic.networks:_BaseUrl"}
_subclasses: Callable[[type], list[type]] = type.__subclasses__
_DECLARATIONS = ("__pydantic_fields_set__", "__dataclass_fields__", "__struct_fields__", "__attrs_attrs__")


def is_data_class(kind: type) -> bool:
    """Whether instances are nothing but their fields. Making one then has no effect, whatever a log says."""
    is_declared = kind is SimpleNamespace or any(hasattr(kind, mark) for mark in _DECLARATIONS)
    return is_declared and has_only_attributes(kind) and not hasattr(kind, "__del__")


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def is_made_from_text(kind: type) -> bool:
    return not _FROM_TEXT.isdisjoint(map(full_name, kind.__mro__))


def field_names(kind: Any) -> list[str]:
    for mark in ("model_fields", "__dataclass_fields__", "__struct_fields__"):
        if hasattr(kind, mark):
            return list(getattr(kind, mark))
    return [field.name for field in getattr(kind, "__attrs_attrs__", ())]


def empty_instance(kind: Any) -> Any:
    if issubclass(kind, msgspec.Struct):  # which can be made in no other way
        return kind(**dict.fromkeys(kind.__struct_fields__))
    return kind() if kind is SimpleNamespace else object.__new__(kind)


def fill(instance: Any, attributes: dict[str, Any]) -> None:
    """Store attributes as they are, past any validation, and in a frozen instance too."""
    for name, value in attributes.items():
        if isinstance(instance, msgspec.Struct):
            msgspec.structs.force_setattr(instance, name, value)
        elif type(slot := getattr(type(instance), name, None)).__name__ == "member_descriptor":
            slot.__set__(instance, value)  # type: ignore[union-attr]
        else:
            vars(instance)[name] = value


def pack_class(kind: Any) -> Any:
    """`module:name`, or for a class with type arguments, such as `Parsed[Invoice]`, a list of it and them."""
    generic = getattr(kind, "__pydantic_generic_metadata__", None)
    if generic and generic["origin"]:
        return [pack_class(one) for one in (generic["origin"], *generic["args"])]
    if type(kind) is GenericAlias:
        return [pack_class(one) for one in (kind.__origin__, *kind.__args__)]
    if type(kind) is TypeVar:
        return f"{module_of(kind)}:{kind.__name__}"
    if not isinstance(kind, type):
        raise NotRestorable(f"its result is of a class with the type argument {kind!r}")
    return full_name(kind)


def find_class(packed: Any, near: Callable[[], Iterable[Any]], is_allowed: Callable[[Any], bool]) -> Any:
    """The class that `pack_class` named. Where several have that name, the one among the values that `near` gives."""
    if type(packed) is list:
        origin = find_class(packed[0], near, is_allowed)
        if not (hasattr(origin, "__pydantic_generic_metadata__") or origin.__module__ == "builtins"):
            raise NotRestorable(f"the log gives type arguments to {packed[0]}, which takes none")
        return origin[tuple(find_class(argument, near, _is_type) for argument in packed[1:])]
    found = _in_module(packed)
    if found is None:
        alike = [kind for kind in _loaded_classes() if full_name(kind) == packed]
        if len(alike) > 1:
            nearby = set(map(id, _types_in(near())))
            alike = [kind for kind in alike if id(kind) in nearby]
        if len(alike) != 1:
            module, _, name = packed.partition(":")
            raise NotRestorable(f"its result needs the class {name} of {module}: import or define it before this call")
        found = alike[0]
    if not (_is_type(found) and is_allowed(found)):
        raise NotRestorable(f"the log names {packed} as the class of its result, which is no such class")
    return found


def _is_type(value: Any) -> bool:
    return isinstance(value, (type, TypeVar))


def _in_module(name: str) -> Any:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        # Not `getattr`, with which a lazy module would import what the log names.
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _loaded_classes() -> Iterable[type]:
    found: dict[int, type] = {}
    waiting: list[type] = [object]
    while waiting:
        fresh: list[type] = [kind for kind in _subclasses(waiting.pop()) if id(kind) not in found]
        found.update((id(kind), kind) for kind in fresh)
        waiting += fresh
    return [kind for kind in found.values() if isinstance(getattr(kind, "__module__", None), str)]


def _types_in(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from (value, type(value))
        if type(value).__module__ in ("typing", "types"):
            yield from _types_in(get_args(value))
