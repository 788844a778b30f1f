"""The Python parameters of an op, from its record."""

from collections.abc import Container, Sequence
from keyword import iskeyword

from tenon import _core

INTEGER, BOOL, DTYPE, CHOICE, NUMBER, LIST, DEVICE, TEXT = range(1, 9)  # tn_attribute_type
MAX_INPUTS = 16

# A record names only its attributes. By default the inputs come first, as `input` and `other` or
# as x1, x2, x3, and then the attributes. These ops have other names or another order. A name that
# is no attribute is the next input. Attributes that are left out follow, as keywords only.
_ORDERS = {
    "attention": "query key value attn_mask",
    "attention_with_dropout": "query key value attn_mask * generator",
    "avg_pool2d": "input kernel_size stride padding ceil_mode count_include_pad",
    "batch_norm": "input running_mean running_var weight bias training momentum eps",
    "bernoulli": "input * generator",
    "binary_cross_entropy": "input target weight",
    "binary_cross_entropy_with_logits": "input target weight * pos_weight",
    "categorical": "logits * generator",
    "conv1d": "input weight bias stride padding dilation groups",
    "conv2d": "input weight bias stride padding dilation groups",
    "cross_entropy": "input target weight",
    "dropout": "input p training * generator",
    "einsum": "equation",
    "embedding": "input weight padding_idx",
    "kaiming_normal": "shape a mode * generator",
    "kaiming_uniform": "shape a mode * generator",
    "l1_loss": "input target",
    "layer_norm": "input normalized_shape weight bias eps",
    "linear": "input weight bias",
    "max_pool2d": "input kernel_size stride padding dilation ceil_mode",
    "mse_loss": "input target",
    "normal": "shape mean std * generator",
    "permutation": "count * generator",
    "randint": "shape * generator",
    "random_bits": "shape * generator",
    "rms_norm": "input normalized_shape weight eps",
    "rope": "input positions",
    "scatter": "input axis index src",
    "scatter_add": "input axis index src",
    "searchsorted": "x1 x2 * sorter",
    "uniform": "shape low high * generator",
    "where": "condition input other",
    "xavier_normal": "shape gain * generator",
    "xavier_uniform": "shape gain * generator",
}


class Parameter:
    def __init__(
        self, name: str, slot: int, default: str | None, type: int = 0, choices: Sequence[str] = ()
    ) -> None:
        self.name = name
        self.slot = slot  # an input's position, or MAX_INPUTS plus an attribute's
        self.default = default  # as source text; None if the argument is required
        self.type, self.choices = type, choices  # of an attribute


class Signature:
    def __init__(self, summary: str, origin: str | None, variadic: bool) -> None:
        self.summary = summary
        self.origin = origin  # the plugin's file
        self.variadic = variadic  # the inputs are all the remaining positional arguments
        self.positional: list[Parameter] = []
        self.keywords: list[Parameter] = []

    def text(self) -> str:
        def show(each: Parameter) -> str:
            return each.name if each.default is None else f"{each.name}={each.default}"

        middle = "*operands" if self.variadic else "*"
        parts = [*map(show, self.positional), middle, *map(show, self.keywords), "out=None"]
        return ", ".join(parts)


def _source(value: object) -> str:
    """None stands for a default that has no literal."""
    return "None" if value == () or repr(value) in ("nan", "inf", "-inf") else repr(value)


def _free_name(name: str, taken: Container[str]) -> str:
    while iskeyword(name) or name in taken:
        name += "_"
    return name


def signature_of(op: str) -> Signature:
    summary, input_count, optional, records, origin = _core.describe_op(op)
    attributes: dict[str, Parameter] = {}
    for position, (name, type, required, default, choices) in enumerate(records):
        name = _free_name(name, {"out", *attributes})
        source = None if required else _source(default)
        attributes[name] = Parameter(name, MAX_INPUTS + position, source, type, choices)
    variadic = input_count == MAX_INPUTS
    if op in _ORDERS:
        order = _ORDERS[op].split()
    elif variadic:
        order = []
    else:
        numbered = [f"x{i + 1}" for i in range(input_count)]
        inputs = ["input", "other"][:input_count] if input_count < 3 else numbered
        order = [*(_free_name(name, attributes) for name in inputs), *attributes]

    signature = Signature(summary, origin, variadic)
    positional, keywords = signature.positional, signature.keywords
    group, slot = positional, 0
    for name in order:
        if name == "*":
            group = keywords
        elif name in attributes:
            group.append(attributes.pop(name))
        else:
            may_lack = slot >= input_count - optional or name == "generator"
            group.append(Parameter(name, slot, "None" if may_lack else None))
            slot += 1
    keywords += attributes.values()
    # Python lets no required argument follow one with a default.
    for i in reversed(range(len(positional) - 1)):
        if positional[i + 1].default is None:
            positional[i].default = None
    return signature
