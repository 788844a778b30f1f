"""Functions that are traced once, and then run as fused graphs."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar, overload

from tenon import _core
from tenon._core import Tensor
from tenon._devices import selected_device
from tenon._errors import ArgumentError, ArgumentTypeError, ShapeError, UnsupportedError
from tenon._exchange import ArrayLike, asarray, tensor_of
from tenon._extent import Extent
from tenon._random import generator_for
from tenon._registry import Path, encoded

__all__ = ["Compiled", "Graph", "compile", "load_graph"]

Result = TypeVar("Result")
AxisNames: TypeAlias = tuple[str | None, ...]
Dimensions: TypeAlias = Mapping[str, str | Sequence[str | None]]

KEPT_TRACES = 64
_STAGES = ("traced", "lowered", "compiled")


class Graph:
    """Traced calls. It takes the tensors among a function's arguments, in order."""

    def __init__(self, handle: object) -> None:
        self._handle = handle

    def __call__(self, *inputs: ArrayLike) -> Any:
        """Gives the one result, or a tuple of them."""
        outputs = _core.run_graph(self._handle, tuple(map(tensor_of, inputs)))
        return outputs[0] if len(outputs) == 1 else outputs

    def listing(
        self, stage: Literal["traced", "lowered", "compiled"] = "traced", *, dot: bool = False
    ) -> str:
        """Its calls, or its kernels before or after the passes; with `dot`, for Graphviz."""
        if stage not in _STAGES:
            raise ArgumentError(f"the stage must be one of {_STAGES}, not {stage!r}")
        return _core.list_graph(self._handle, _STAGES.index(stage), dot)

    def stats(self) -> dict[str, int]:
        """Its nodes and compilations, and the kernels and the scratch memory of its latest run."""
        return _core.graph_stats(self._handle)

    def save(self, path: Path) -> None:
        """To a .safetensors file, with the captured tensors' values. `tenon run` runs it."""
        _core.save_graph(self._handle, encoded(path))

    def __str__(self) -> str:
        return self.listing()


def load_graph(path: Path) -> Graph:
    """A saved graph, on the selected device."""
    return Graph(_core.load_graph(encoded(path)))


# ---- Nested values ----

_TENSOR = "tensor"


def _flatten(value: Any, tensors: list[Tensor]) -> Any:
    """Moves the tensors to the list, and gives the rest: (type, contents), or _TENSOR."""
    kind = type(value)
    if (
        kind is Tensor
        or kind is Extent
        or (hasattr(kind, "__dlpack__") and hasattr(kind, "__len__"))
    ):
        tensors.append(value if kind is Tensor else asarray(value))
        return _TENSOR
    if kind is list or kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return kind, tuple([_flatten(item, tensors) for item in value])
    if isinstance(value, dict):
        return dict, tuple([(key, _flatten(item, tensors)) for key, item in value.items()])
    return _Constant, _Constant(value)


class _Constant:
    """Any other value. 1, 1.0 and True differ here, as do the zeros, and NaN equals itself."""

    __slots__ = ("key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self.key = type(value), value.hex() if isinstance(value, float) else value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Constant) and self.key == other.key

    def __hash__(self) -> int:
        try:
            return hash(self.key)
        except TypeError:
            raise ArgumentTypeError(
                "a compiled function's arguments are tensors, tuples, lists, dicts and hashable "
                f"values, and a {type(self.value).__name__} is none of these"
            ) from None


def _rebuild(form: Any, tensors: Iterator[Tensor]) -> Any:
    if form is _TENSOR:
        return next(tensors)
    kind, contents = form
    if kind is _Constant:
        return contents.value
    if kind is dict:
        return {key: _rebuild(item, tensors) for key, item in contents}
    return getattr(kind, "_make", kind)([_rebuild(item, tensors) for item in contents])


def _tensor_count(form: Any) -> int:
    if form is _TENSOR:
        return 1
    kind, contents = form
    if kind is _Constant:
        return 0
    return sum(_tensor_count(item[1] if kind is dict else item) for item in contents)


# ---- Tracing ----


class _Trace(NamedTuple):
    graph: Graph
    result_form: Any


def _axis_names(function: Callable[..., Any], dimensions: Dimensions) -> dict[int | str, AxisNames]:
    """By each argument's position and by its name."""
    from inspect import signature

    parameters = list(signature(function).parameters)
    found: dict[int | str, AxisNames] = {}
    for parameter, axes in dimensions.items():
        if parameter not in parameters:
            raise ArgumentError(f"compile: the function has no parameter {parameter!r}")
        names = [name.strip() for name in axes.split(",")] if isinstance(axes, str) else axes
        found[parameter] = tuple(None if name == "_" else name for name in names)
        found[parameters.index(parameter)] = found[parameter]
    return found


def _pattern(x: Tensor, names: AxisNames) -> tuple[int | str, ...]:
    """The shape, with names in place of the sizes that may vary."""
    if len(names) > x.ndim:
        raise ShapeError(f"compile: the dimensions {names} are too many for shape {x.shape}")
    return (
        *(name or size for name, size in zip(names, x.shape, strict=False)),
        *x.shape[len(names) :],
    )


def _input_names(function: Callable[..., Any], forms: list[tuple[Any, Any]]) -> list[str]:
    """A tensor that is a whole argument has its parameter's name. Any other is inputN."""
    from inspect import signature

    try:
        parameters = list(signature(function).parameters.values())
    except (TypeError, ValueError):  # some built-in functions have none
        parameters = []
    positional = dict(
        enumerate(each.name for each in parameters if each.kind < each.VAR_POSITIONAL)
    )
    names: list[str] = []
    for place, form in forms:
        name = positional.get(place, place)
        is_usable = isinstance(name, str) and re.fullmatch(r"(?!(in|out)put\d+$)\w{1,31}", name)
        if form is _TENSOR and is_usable and name not in names:
            names.append(name)
        else:
            names += [f"input{len(names) + i}" for i in range(_tensor_count(form))]
    return names


def _placeholder(name: str, x: Tensor, pattern: Sequence[int | str]) -> Tensor:
    if x.is_sparse:
        raise UnsupportedError("compile: a sparse tensor cannot be an argument")
    shape = [
        _core.dimension(axis, size) if isinstance(axis, str) else size
        for axis, size in zip(pattern, x.shape, strict=True)
    ]
    return _core.placeholder(name, shape, x)


class Compiled(Generic[Result]):
    """What `compile` gives."""

    def __init__(self, function: Callable[..., Result], dimensions: Dimensions | None) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"compile: it takes a function, not {type(function).__name__}")
        update_wrapper(self, function, updated=())
        self._function = function
        self._names = _axis_names(function, dimensions) if dimensions else {}
        self._traces: dict[Hashable, _Trace] = {}
        self.trace_count = 0

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Result:
        if _core.is_tracing():
            return self._function(*arguments, **keywords)
        trace, tensors = self._find(arguments, keywords)
        outputs = _core.run_graph(trace.graph._handle, tensors)
        result: Result = _rebuild(trace.result_form, iter(outputs))
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        return self if instance is None else MethodType(self, instance)

    def graph(self, /, *arguments: Any, **keywords: Any) -> Graph:
        """The graph that a call with these arguments runs. Nothing runs now."""
        return self._find(arguments, keywords)[0].graph

    def _find(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[_Trace, tuple[Tensor, ...]]:
        tensors: list[Tensor] = []
        forms, patterns = [], []
        given: list[tuple[int | str, Any]] = [*enumerate(arguments), *keywords.items()]
        for place, value in given:
            first, names = len(tensors), self._names.get(place)
            forms.append((place, _flatten(value, tensors)))
            patterns += [_pattern(x, names) if names else x.shape for x in tensors[first:]]
        key = (*forms, *patterns, _core.kinds_of(*tensors), _core.grad_mode(), selected_device())
        trace = self._traces.pop(key, None) or self._trace(forms, tensors, patterns)
        self._traces[key] = trace  # as the latest
        if len(self._traces) > KEPT_TRACES:
            self._traces.pop(list(self._traces)[0], None)
        return trace, tuple(tensors)

    def _trace(
        self,
        forms: list[tuple[Any, Any]],
        examples: list[Tensor],
        patterns: Sequence[Sequence[int | str]],
    ) -> _Trace:
        for like in (None, *examples):  # one that a trace made would start afresh at each run
            generator_for(like)
        outputs: list[Tensor] = []
        _core.begin_trace()
        try:
            inputs = map(_placeholder, _input_names(self._function, forms), examples, patterns)
            values = {place: _rebuild(form, inputs) for place, form in forms}
            arguments = [values.pop(place) for place in list(values) if isinstance(place, int)]
            result_form = _flatten(self._function(*arguments, **values), outputs)
            for position, output in enumerate(outputs):
                _core.trace_output(f"output{position}", output)
        except BaseException:
            _core.drop_trace()
            raise
        self.trace_count += 1
        return _Trace(Graph(_core.end_trace()), result_form)


@overload
def compile(
    function: Callable[..., Result], /, *, dimensions: Dimensions | None = None
) -> Compiled[Result]: ...
@overload
def compile(
    *, dimensions: Dimensions | None = None
) -> Callable[[Callable[..., Result]], Compiled[Result]]: ...
def compile(
    function: Callable[..., Result] | None = None, /, *, dimensions: Dimensions | None = None
) -> Any:
    """The function as a graph, which is fused and planned. It also serves as a decorator.

    The function is traced again for other dtypes, shapes, devices, grad mode or non-tensor
    arguments. `dimensions` names the axes that may vary with no new trace: {"x": "batch"}, or
    {"x": "_, length"}. Tensors from outside are captured, and each run reads and writes them.
    """
    if function is None:
        return partial(Compiled, dimensions=dimensions)
    return Compiled(function, dimensions)
