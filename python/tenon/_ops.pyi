"""scripts/python-stubs writes this file from the registry."""

# fmt: off
# ruff: noqa: E501
from collections.abc import Sequence
from typing import Any, Literal

from tenon._core import Tensor
from tenon._devices import DeviceLike
from tenon._dtypes import DTypeLike
from tenon._exchange import ArrayLike

__all__ = [
    'abs',
    'accumulate',
    'acos',
    'acosh',
    'adadelta_update',
    'adagrad_advance',
    'adagrad_update',
    'adamw_advance',
    'adamw_update',
    'add',
    'add_n',
    'asin',
    'asinh',
    'assign',
    'atan',
    'atan2',
    'atanh',
    'attention_backward',
    'attention_weights',
    'attention_with_dropout',
    'avg_pool2d',
    'axis_indices',
    'batch_norm',
    'batch_normalize',
    'batch_normalize_backward',
    'bernoulli',
    'binary_cross_entropy',
    'binary_cross_entropy_with_logits',
    'bitwise_and',
    'bitwise_invert',
    'bitwise_left_shift',
    'bitwise_or',
    'bitwise_right_shift',
    'bitwise_xor',
    'broadcast_to',
    'cache_store',
    'categorical',
    'ceil',
    'col2im',
    'contiguous',
    'convolve',
    'convolve_input_grad',
    'convolve_weight_grad',
    'copy',
    'copysign',
    'cos',
    'cosh',
    'cross_entropy',
    'detach',
    'divide',
    'divide_n',
    'dropout',
    'einsum',
    'elu',
    'embedding',
    'equal',
    'erf',
    'exp',
    'exp2',
    'expm1',
    'flat_indices',
    'flatten',
    'flatten_2d',
    'floor',
    'floor_divide',
    'fmod',
    'gcd',
    'gelu',
    'global_avg_pool',
    'global_max_pool',
    'greater',
    'greater_equal',
    'hard_sigmoid',
    'hard_swish',
    'hypot',
    'identity',
    'im2col',
    'isclose',
    'isfinite',
    'isin',
    'isinf',
    'isnan',
    'kaiming_normal',
    'kaiming_uniform',
    'l1_loss',
    'label_loss',
    'label_loss_backward',
    'layer_norm',
    'layer_norm_backward',
    'lcm',
    'leaky_relu',
    'less',
    'less_equal',
    'linear',
    'log',
    'log10',
    'log1p',
    'log2',
    'log_base',
    'log_sigmoid',
    'log_softmax',
    'log_softmax_backward',
    'logaddexp',
    'logical_and',
    'logical_not',
    'logical_or',
    'logical_xor',
    'matmul',
    'matrix_transpose',
    'max_pool2d',
    'max_pool2d_backward',
    'maximum',
    'minimum',
    'mish',
    'move',
    'moveaxis',
    'mse_loss',
    'multiply',
    'multiply_n',
    'nadam_advance',
    'nadam_update',
    'negative',
    'nextafter',
    'normalize_axis',
    'not_equal',
    'pad',
    'permutation',
    'permute_dims',
    'positive',
    'pow',
    'ramp',
    'random_bits',
    'reciprocal',
    'relu',
    'remainder',
    'rms_norm',
    'rms_norm_backward',
    'rmsprop_centered_momentum_update',
    'rmsprop_centered_update',
    'rmsprop_momentum_update',
    'rmsprop_update',
    'rope',
    'round',
    'rsqrt',
    'scalar_like',
    'scatter',
    'scatter_add',
    'searchsorted',
    'selu',
    'sgd_momentum_update',
    'sgd_update',
    'sigmoid',
    'sign',
    'signbit',
    'sin',
    'sinh',
    'slice',
    'softmax',
    'softmax_backward',
    'softplus',
    'sparse_combine',
    'sparse_lookup',
    'sparse_matmul',
    'sqrt',
    'square',
    'subtract',
    'subtract_n',
    'swap_axes',
    'swish',
    'take_along_axis',
    'tan',
    'tanh',
    'tile',
    'to',
    'tril',
    'triu',
    'trunc',
    'trunc_divide',
    'unfold',
    'uniform',
    'unique_values',
    'uprank',
    'vecdot',
    'where',
    'xavier_normal',
    'xavier_uniform',
]

def abs(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '|x|'
def accumulate(input: ArrayLike, other: ArrayLike, operation: str = 'add', *, out: Tensor | None = None) -> Any:
    'writes operation(a, b) into a; an associative one folds b to fit'
def acos(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the inverse cosine'
def acosh(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the inverse hyperbolic cosine'
def adadelta_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike, x6: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, eps: float = 1e-08, alpha: float = 0.9, one_minus_alpha: float = 0.1, *, out: Tensor | None = None) -> Any:
    'one step of AdaDelta, in place, on (parameter, gradient, rate, mean squares of gradients and of moves, factor)'
def adagrad_advance(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike = None, dtype: DTypeLike = None, lr_decay: float = 0.0, *, out: Tensor | None = None) -> Any:
    'counts a step of AdaGrad in place, and gives its rate, from (step, rate, factor)'
def adagrad_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, eps: float = 1e-08, *, out: Tensor | None = None) -> Any:
    'one step of AdaGrad, in place, on (parameter, gradient, rate, sum of squares, factor)'
def adamw_advance(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike = None, dtype: DTypeLike = None, beta1: float = 0.9, beta2: float = 0.999, weight_decay: float = 0.01, *, out: Tensor | None = None) -> Any:
    'counts a step of Adam in place, and gives its step size, correction and decay, from (step, rate, factor)'
def adamw_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike, x6: ArrayLike, x7: ArrayLike, x8: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, one_minus_beta1: float = 0.1, beta2: float = 0.999, one_minus_beta2: float = 0.001, eps: float = 1e-08, *, out: Tensor | None = None) -> Any:
    'one step of Adam or AdamW, in place, on (parameter, gradient, two moments, what adamw_advance gives, factor)'
def add(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a + b'
def add_n(*operands: ArrayLike, out: Tensor | None = None) -> Tensor:
    'a + b + c and so on, from the left'
def all(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'whether no element is zero, over some axes, or all'
def any(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'whether some element is not zero, over some axes, or all'
def arange(start: float, stop: float, step: float = 1.0, dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    'values a step apart, from start up to but without stop'
def argmax(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the position of the first greatest element'
def argmin(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the position of the first least element'
def argsort(input: ArrayLike, axis: int = -1, descending: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the positions that put x in order along an axis, stably'
def asin(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the inverse sine'
def asinh(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the inverse hyperbolic sine'
def assign(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Any:
    'writes b, broadcast and cast, into a'
def astype(input: ArrayLike, dtype: DTypeLike, *, out: Tensor | None = None) -> Tensor:
    'the values in another dtype'
def atan(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the inverse tangent'
def atan2(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the angle of the point (b, a)'
def atanh(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the inverse hyperbolic tangent'
def attention(query: ArrayLike, key: ArrayLike, value: ArrayLike, attn_mask: ArrayLike = None, *, is_causal: bool = False, offset: int = 0, scale: float | None = None, out: Tensor | None = None) -> Tensor:
    'scaled dot-product attention, of (query, key, value, mask)'
def attention_backward(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike = None, is_causal: bool = False, offset: int = 0, scale: float | None = None, *, out: Tensor | None = None) -> Any:
    'the gradients of attention, from (gradient, query, key, value, mask)'
def attention_weights(input: ArrayLike, other: ArrayLike = None, is_causal: bool = False, offset: int = 0, scale: float | None = None, *, out: Tensor | None = None) -> Tensor:
    'the softmax of scale * scores under a mask; zeros for a row that sees nothing'
def attention_with_dropout(query: ArrayLike, key: ArrayLike, value: ArrayLike, attn_mask: ArrayLike = None, *, generator: ArrayLike = None, is_causal: bool = False, offset: int = 0, scale: float | None = None, dropout_p: float = 0.0, out: Tensor | None = None) -> Tensor:
    'attention that drops weights, of (query, key, value, mask, generator)'
def avg_pool2d(input: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] | None = None, ceil_mode: bool = False, count_include_pad: bool = True, *, out: Tensor | None = None) -> Tensor:
    'the mean of each window of the last two axes'
def axis_indices(shape: int | Sequence[int], axis: int, *, out: Tensor | None = None) -> Tensor:
    "each element's position along one axis"
def batch_norm(input: ArrayLike, running_mean: ArrayLike = None, running_var: ArrayLike = None, weight: ArrayLike = None, bias: ArrayLike = None, training: bool = False, momentum: float = 0.1, eps: float = 1e-05, *, out: Tensor | None = None) -> Tensor:
    'normalises each channel, of (input, running mean, running variance, weight, bias)'
def batch_normalize(x1: ArrayLike, x2: ArrayLike = None, x3: ArrayLike = None, eps: float = 1e-05, *, out: Tensor | None = None) -> Any:
    "batch_norm by the batch's own statistics; also gives its mean and variance"
def batch_normalize_backward(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike = None, eps: float = 1e-05, *, out: Tensor | None = None) -> Any:
    'the gradients of batch_normalize, from (gradient, input, weight)'
def bernoulli(input: ArrayLike, *, generator: ArrayLike = None, out: Tensor | None = None) -> Tensor:
    'of (probabilities, generator): 1 with each probability, else 0'
def binary_cross_entropy(input: ArrayLike, target: ArrayLike, weight: ArrayLike = None, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', out: Tensor | None = None) -> Tensor:
    'the loss of (probabilities, target, weight)'
def binary_cross_entropy_with_logits(input: ArrayLike, target: ArrayLike, weight: ArrayLike = None, *, pos_weight: ArrayLike = None, reduction: Literal['mean', 'sum', 'none'] = 'mean', out: Tensor | None = None) -> Tensor:
    'the loss of (logits, target, weight, pos_weight)'
def bitwise_and(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a & b'
def bitwise_invert(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '~x'
def bitwise_left_shift(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a << b'
def bitwise_or(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a | b'
def bitwise_right_shift(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a >> b'
def bitwise_xor(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a ^ b'
def broadcast_to(input: ArrayLike, shape: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    'x repeated to fill a shape'
def cache_store(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, *, out: Tensor | None = None) -> Any:
    'writes rows (..., L, E) at positions (L) of a cache (..., S, E), in place'
def categorical(logits: ArrayLike, *, generator: ArrayLike = None, out: Tensor | None = None) -> Tensor:
    'of (logits, generator): a class drawn from the softmax of the last axis'
def ceil(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x, rounded up'
def clip(x1: ArrayLike, x2: ArrayLike = None, x3: ArrayLike = None, *, out: Tensor | None = None) -> Tensor:
    'x, brought inside a lower and an upper bound'
def col2im(input: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int], padding: int | Sequence[int], dilation: int | Sequence[int], input_size: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    'adds windows back into the places that im2col takes them from'
def concat(*operands: ArrayLike, axis: int = 0, out: Tensor | None = None) -> Tensor:
    'tensors joined along an axis that they have'
def contiguous(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x if it is contiguous, else a copy'
def conv1d(input: ArrayLike, weight: ArrayLike, bias: ArrayLike = None, stride: int | Sequence[int] | None = None, padding: int | Sequence[int] | None = None, dilation: int | Sequence[int] | None = None, groups: int = 1, *, padding_same: bool = False, out: Tensor | None = None) -> Tensor:
    'the cross-correlation of (N, in, L) with a weight (out, in / groups, K), plus a bias'
def conv2d(input: ArrayLike, weight: ArrayLike, bias: ArrayLike = None, stride: int | Sequence[int] | None = None, padding: int | Sequence[int] | None = None, dilation: int | Sequence[int] | None = None, groups: int = 1, *, padding_same: bool = False, out: Tensor | None = None) -> Tensor:
    'the cross-correlation of (N, in, H, W) with a weight (out, in / groups, KH, KW), plus a bias'
def convolve(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int], padding: int | Sequence[int], dilation: int | Sequence[int], input_size: int | Sequence[int], groups: int = 1, *, out: Tensor | None = None) -> Tensor:
    'conv2d of (input, weight, bias) with its geometry spelled out'
def convolve_input_grad(input: ArrayLike, other: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int], padding: int | Sequence[int], dilation: int | Sequence[int], input_size: int | Sequence[int], groups: int = 1, *, out: Tensor | None = None) -> Tensor:
    "the gradient of convolve's input, from (weight, gradient)"
def convolve_weight_grad(input: ArrayLike, other: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int], padding: int | Sequence[int], dilation: int | Sequence[int], input_size: int | Sequence[int], groups: int = 1, *, out: Tensor | None = None) -> Tensor:
    "the gradient of convolve's weight, from (input, gradient)"
def copy(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a contiguous copy'
def copysign(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the magnitude of a with the sign of b'
def cos(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the cosine'
def cosh(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the hyperbolic cosine'
def count_nonzero(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'how many elements are not zero, over some axes, or all'
def cross_entropy(input: ArrayLike, target: ArrayLike, weight: ArrayLike = None, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100, label_smoothing: float = 0.0, out: Tensor | None = None) -> Tensor:
    'the loss of (logits, labels or probabilities, class weights)'
def cumulative_prod(input: ArrayLike, axis: int = 0, include_initial: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the running product along an axis'
def cumulative_sum(input: ArrayLike, axis: int = 0, include_initial: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the running sum along an axis'
def detach(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x, passing no gradient'
def diff(x1: ArrayLike, x2: ArrayLike = None, x3: ArrayLike = None, axis: int = -1, n: int = 1, *, out: Tensor | None = None) -> Tensor:
    'differences of neighbours, n times over, of (x, prepend, append)'
def divide(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a / b'
def divide_n(*operands: ArrayLike, out: Tensor | None = None) -> Tensor:
    'a / b / c and so on, from the left'
def dropout(input: ArrayLike, p: float = 0.5, training: bool = True, *, generator: ArrayLike = None, out: Tensor | None = None) -> Tensor:
    'zeroes elements at random and scales the rest up, of (x, generator)'
def einsum(equation: str, *operands: ArrayLike, out: Tensor | None = None) -> Tensor:
    'sums of products, as an equation such as ij,jk->ik says'
def elu(input: ArrayLike, alpha: float = 1.0, *, out: Tensor | None = None) -> Tensor:
    'x above 0, else alpha * (exp(x) - 1)'
def embedding(input: ArrayLike, weight: ArrayLike, padding_idx: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'the rows that indices pick from a weight'
def equal(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a == b'
def erf(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the error function'
def exp(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'e to the power x'
def exp2(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '2 to the power x'
def expand_dims(input: ArrayLike, axis: int = 0, *, out: Tensor | None = None) -> Tensor:
    'x with a new axis of size 1'
def expm1(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'exp(x) - 1, accurate near 0'
def eye(n_rows: int, n_cols: int = -1, k: int = 0, dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    'a matrix with ones on diagonal k; square if n_cols is -1'
def flat_indices(shape: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    "each element's row-major position"
def flatten(input: ArrayLike, start_axis: int = 0, end_axis: int = -1, *, out: Tensor | None = None) -> Tensor:
    'x with a run of axes merged into one'
def flatten_2d(input: ArrayLike, axis: int = 1, *, out: Tensor | None = None) -> Tensor:
    'x as a matrix whose rows are the axes before `axis`'
def flip(input: ArrayLike, axis: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'x reversed along some axes'
def floor(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x, rounded down'
def floor_divide(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a / b, rounded down'
def fmod(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the remainder of trunc_divide, with the sign of a'
def full(shape: int | Sequence[int], fill_value: float, dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    'one value, in a given shape and dtype'
def full_like(input: ArrayLike, fill_value: float, *, out: Tensor | None = None) -> Tensor:
    'one value, in the shape and dtype of x'
def gcd(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the greatest common divisor'
def gelu(input: ArrayLike, approximate: Literal['none', 'tanh'] = 'none', *, out: Tensor | None = None) -> Tensor:
    'x times the chance that a standard normal value is below it'
def global_avg_pool(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the mean of each channel of (N, C, ...)'
def global_max_pool(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the maximum of each channel of (N, C, ...)'
def greater(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a > b'
def greater_equal(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a >= b'
def hard_sigmoid(input: ArrayLike, alpha: float = 0.2, beta: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    'clip(alpha * x + beta, 0, 1)'
def hard_swish(input: ArrayLike, alpha: float = 0.5, beta: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    'x * clip(alpha * x + beta, 0, 1)'
def hypot(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'sqrt(a * a + b * b), with no overflow on the way'
def identity(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x itself'
def im2col(input: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int], padding: int | Sequence[int], dilation: int | Sequence[int], input_size: int | Sequence[int], fill_value: float = 0.0, *, out: Tensor | None = None) -> Tensor:
    'the windows of (N, C, H, W), as (N, C, KH, KW, OH, OW)'
def isclose(input: ArrayLike, other: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, *, out: Tensor | None = None) -> Tensor:
    '|a - b| <= atol + rtol * |b|'
def isfinite(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether x is neither infinite nor NaN'
def isin(input: ArrayLike, other: ArrayLike, invert: bool = False, *, out: Tensor | None = None) -> Tensor:
    'whether each element of a is in b'
def isinf(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether x is infinite'
def isnan(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether x is NaN'
def kaiming_normal(shape: int | Sequence[int], a: float = 0.0, mode: Literal['fan_in', 'fan_out'] = 'fan_in', *, generator: ArrayLike = None, dtype: DTypeLike = None, out: Tensor | None = None) -> Tensor:
    'normal weights of variance 2 / ((1 + a^2) * fan)'
def kaiming_uniform(shape: int | Sequence[int], a: float = 0.0, mode: Literal['fan_in', 'fan_out'] = 'fan_in', *, generator: ArrayLike = None, dtype: DTypeLike = None, out: Tensor | None = None) -> Tensor:
    'uniform weights of variance 2 / ((1 + a^2) * fan)'
def l1_loss(input: ArrayLike, target: ArrayLike, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', out: Tensor | None = None) -> Tensor:
    'the absolute error, of (input, target)'
def label_loss(input: ArrayLike, other: ArrayLike, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100, *, out: Tensor | None = None) -> Tensor:
    'minus the log-probability that logits give to each label'
def label_loss_backward(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100, *, out: Tensor | None = None) -> Any:
    'the gradient of label_loss, from (logits, labels, gradient)'
def layer_norm(input: ArrayLike, normalized_shape: int | Sequence[int], weight: ArrayLike = None, bias: ArrayLike = None, eps: float = 1e-05, *, out: Tensor | None = None) -> Tensor:
    'x with mean 0 and variance 1 over its last axes, then a weight and a bias'
def layer_norm_backward(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, normalized_shape: int | Sequence[int], eps: float = 1e-05, *, out: Tensor | None = None) -> Any:
    'the gradients of layer_norm, from (gradient, input, weight)'
def lcm(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the least common multiple'
def leaky_relu(input: ArrayLike, negative_slope: float = 0.01, *, out: Tensor | None = None) -> Tensor:
    'x above 0, else negative_slope * x'
def less(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a < b'
def less_equal(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a <= b'
def linear(input: ArrayLike, weight: ArrayLike, bias: ArrayLike = None, *, out: Tensor | None = None) -> Tensor:
    'x by the transpose of a weight, plus a bias'
def linspace(start: float, stop: float, num: int, endpoint: bool = True, dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    'a number of evenly spaced values from start to stop'
def log(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the natural logarithm'
def log10(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the logarithm to base 10'
def log1p(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'log(1 + x), accurate near 0'
def log2(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the logarithm to base 2'
def log_base(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the logarithm of a to the base b'
def log_sigmoid(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the logarithm of sigmoid'
def log_softmax(input: ArrayLike, axis: int | Sequence[int] | None = (-1,), *, out: Tensor | None = None) -> Tensor:
    'the logarithm of softmax'
def log_softmax_backward(input: ArrayLike, other: ArrayLike, axis: int | Sequence[int] | None = (-1,), *, out: Tensor | None = None) -> Any:
    'the gradient of log_softmax, from (gradient, result)'
def logaddexp(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'log(exp(a) + exp(b)), with no overflow on the way'
def logical_and(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether neither a nor b is zero'
def logical_not(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether x is zero'
def logical_or(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether a or b is not zero'
def logical_xor(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether just one of a and b is zero'
def logsumexp(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'log(sum(exp(x))) over some axes, or all'
def matmul(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the matrix product over the last two axes'
def matrix_transpose(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x with its last two axes exchanged'
def max(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the greatest element over some axes, or all'
def max_pool2d(input: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] | None = None, dilation: int | Sequence[int] | None = None, ceil_mode: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the maximum of each window of the last two axes'
def max_pool2d_backward(input: ArrayLike, other: ArrayLike, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] | None = None, ceil_mode: bool = False, dilation: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Any:
    'the gradient of max_pool2d, from (gradient, input)'
def maximum(input: ArrayLike, other: ArrayLike, ties: Literal['share', 'first', 'second'] = 'share', *, out: Tensor | None = None) -> Tensor:
    'the greater of a and b, or NaN if either is'
def mean(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the mean over some axes, or all'
def min(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the least element over some axes, or all'
def minimum(input: ArrayLike, other: ArrayLike, ties: Literal['share', 'first', 'second'] = 'share', *, out: Tensor | None = None) -> Tensor:
    'the lesser of a and b, or NaN if either is'
def mish(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x * tanh(softplus(x))'
def move(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the values of b, in the shape and dtype of a'
def moveaxis(input: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    'x with some axes in new places, and the rest in their order'
def mse_loss(input: ArrayLike, target: ArrayLike, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', out: Tensor | None = None) -> Tensor:
    'the squared error, of (input, target)'
def multiply(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a * b'
def multiply_n(*operands: ArrayLike, out: Tensor | None = None) -> Tensor:
    'a * b * c and so on, from the left'
def nadam_advance(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike = None, dtype: DTypeLike = None, beta1: float = 0.9, beta2: float = 0.999, weight_decay: float = 0.01, momentum_decay: float = 0.004, *, out: Tensor | None = None) -> Any:
    'counts a step of NAdam in place, and gives its four coefficients, from (step, rate, momentum product, factor)'
def nadam_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike, x6: ArrayLike, x7: ArrayLike, x8: ArrayLike, x9: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, one_minus_beta1: float = 0.1, beta2: float = 0.999, one_minus_beta2: float = 0.001, eps: float = 1e-08, *, out: Tensor | None = None) -> Any:
    'one step of NAdam, in place, on (parameter, gradient, two moments, what nadam_advance gives, factor)'
def negative(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '-x'
def nextafter(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the value next to a, toward b'
def nonzero(input: ArrayLike, *, out: Tensor | None = None) -> Any:
    'for each axis, the indices of the elements that are not zero'
def normal(shape: int | Sequence[int], mean: float = 0.0, std: float = 1.0, *, generator: ArrayLike = None, dtype: DTypeLike = None, out: Tensor | None = None) -> Tensor:
    'floats from a normal distribution'
def normalize_axis(input: ArrayLike, ndim: int, *, out: Tensor | None = None) -> Tensor:
    'axis numbers that may be negative, in [0, ndim)'
def not_equal(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a != b'
def one_hot(input: ArrayLike, num_classes: int, *, out: Tensor | None = None) -> Tensor:
    'for each label, a row with a 1 at that class'
def ones(shape: int | Sequence[int], dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    'ones, in a given shape and dtype'
def ones_like(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'ones, in the shape and dtype of x'
def pad(input: ArrayLike, pad: int | Sequence[int], mode: Literal['constant', 'reflect', 'replicate', 'circular'] = 'constant', value: float = 0.0, *, out: Tensor | None = None) -> Tensor:
    'x with a border: (before, after) for the last axis, then the one before'
def permutation(count: int, *, generator: ArrayLike = None, out: Tensor | None = None) -> Tensor:
    '0 to count - 1 in random order'
def permute_dims(input: ArrayLike, axes: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'x with its axes in another order'
def positive(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '+x'
def pow(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a to the power b'
def prod(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the product over some axes, or all'
def ramp(shape: int | Sequence[int], slope: float = 1.0, intercept: float = 0.0, dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    'slope * position + intercept, in row-major order'
def randint(shape: int | Sequence[int], *, generator: ArrayLike = None, low: int = 0, high: int, out: Tensor | None = None) -> Tensor:
    'integers spread evenly over [low, high)'
def random_bits(shape: int | Sequence[int], *, generator: ArrayLike = None, out: Tensor | None = None) -> Tensor:
    '64 random bits an element'
def reciprocal(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '1 / x'
def relu(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'max(x, 0)'
def remainder(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the remainder of floor_divide, with the sign of b'
def repeat(input: ArrayLike, other: ArrayLike = None, repeats: int = 1, axis: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'each layer along an axis several times in a row, of (x, counts)'
def reshape(input: ArrayLike, shape: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    'the same elements in another shape'
def rms_norm(input: ArrayLike, normalized_shape: int | Sequence[int], weight: ArrayLike = None, eps: float = -1.0, *, out: Tensor | None = None) -> Tensor:
    'x with mean square 1 over its last axes, then a weight'
def rms_norm_backward(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, normalized_shape: int | Sequence[int], eps: float = -1.0, *, out: Tensor | None = None) -> Any:
    'the gradients of rms_norm, from (gradient, input, weight)'
def rmsprop_centered_momentum_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike, x6: ArrayLike, x7: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, eps: float = 1e-08, alpha: float = 0.9, one_minus_alpha: float = 0.1, momentum: float = 0.9, *, out: Tensor | None = None) -> Any:
    'one step of RMSprop, in place, on (parameter, gradient, rate, mean square, mean, velocity, factor)'
def rmsprop_centered_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike, x6: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, eps: float = 1e-08, alpha: float = 0.9, one_minus_alpha: float = 0.1, *, out: Tensor | None = None) -> Any:
    'one step of RMSprop, in place, on (parameter, gradient, rate, mean square, mean, factor)'
def rmsprop_momentum_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike, x6: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, eps: float = 1e-08, alpha: float = 0.9, one_minus_alpha: float = 0.1, momentum: float = 0.9, *, out: Tensor | None = None) -> Any:
    'one step of RMSprop, in place, on (parameter, gradient, rate, mean square, velocity, factor)'
def rmsprop_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, eps: float = 1e-08, alpha: float = 0.9, one_minus_alpha: float = 0.1, *, out: Tensor | None = None) -> Any:
    'one step of RMSprop, in place, on (parameter, gradient, rate, mean square, factor)'
def roll(input: ArrayLike, shift: int | Sequence[int], axis: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'x moved on along some axes, its end coming round'
def rope(input: ArrayLike, positions: ArrayLike = None, *, offset: int = 0, base: float = 10000.0, scale: float = 1.0, interleaved: bool = False, out: Tensor | None = None) -> Tensor:
    'rotary position embedding, of (x, positions)'
def round(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x, rounded to the nearest whole number, ties to even'
def rsqrt(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '1 / sqrt(x)'
def scalar_like(input: ArrayLike, fill_value: float, *, out: Tensor | None = None) -> Tensor:
    'one value, of rank 0, in the dtype of x'
def scatter(input: ArrayLike, axis: int, index: ArrayLike, src: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a copy of x with updates put at indices along an axis'
def scatter_add(input: ArrayLike, axis: int, index: ArrayLike, src: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a copy of x with updates added at indices along an axis'
def searchsorted(x1: ArrayLike, x2: ArrayLike, *, sorter: ArrayLike = None, side: Literal['left', 'right'] = 'left', out: Tensor | None = None) -> Tensor:
    'where each value would go in a rising sequence'
def selu(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'elu, scaled to keep a mean of 0 and a variance of 1'
def sgd_momentum_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, x5: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, momentum: float = 0.0, nesterov: bool = False, *, out: Tensor | None = None) -> Any:
    'one step of SGD, in place, on (parameter, gradient, rate, velocity, factor)'
def sgd_update(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike = None, decays: bool = False, weight_decay: float = 0.0, *, out: Tensor | None = None) -> Any:
    'one step of SGD, in place, on (parameter, gradient, rate, factor)'
def sigmoid(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '1 / (1 + exp(-x))'
def sign(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    '-1, 0 or 1, or NaN for NaN'
def signbit(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'whether the sign bit of x is set'
def sin(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the sine'
def sinh(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the hyperbolic sine'
def slice(input: ArrayLike, kinds: int | Sequence[int] | None = None, starts: int | Sequence[int] | None = None, stops: int | Sequence[int] | None = None, steps: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'part of x; each kind is 0 (whole), 1 (at), 2 (range) or 3 (repeat)'
def slice_update(input: ArrayLike, other: ArrayLike, kinds: int | Sequence[int] | None = None, starts: int | Sequence[int] | None = None, stops: int | Sequence[int] | None = None, steps: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Any:
    'a copy of x with one slice replaced'
def softmax(input: ArrayLike, axis: int | Sequence[int] | None = (-1,), *, out: Tensor | None = None) -> Tensor:
    'exp(x), scaled to sum to 1 over some axes, or all'
def softmax_backward(input: ArrayLike, other: ArrayLike, axis: int | Sequence[int] | None = (-1,), *, out: Tensor | None = None) -> Any:
    'the gradient of softmax, from (gradient, result)'
def softplus(input: ArrayLike, beta: float = 1.0, threshold: float = 20.0, *, out: Tensor | None = None) -> Tensor:
    'log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold'
def sort(input: ArrayLike, axis: int = -1, descending: bool = False, *, out: Tensor | None = None) -> Tensor:
    'x in order along an axis, NaN counting as the largest'
def sparse_combine(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, x4: ArrayLike, operation: Literal['add', 'subtract', 'multiply'] = 'add', *, out: Tensor | None = None) -> Tensor:
    'merges two pairs of rising keys and values: values, keys and how many of them count'
def sparse_lookup(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'of rising keys and their values, the value of each wanted key, or 0'
def sparse_matmul(x1: ArrayLike, x2: ArrayLike, x3: ArrayLike, rows: int, transposed: bool = False, *, out: Tensor | None = None) -> Tensor:
    'a matrix of row-major keys and values, or its transpose, by a dense one'
def split(input: ArrayLike, axis: int = 0, sizes: int | Sequence[int] | None = None, count: int = 0, *, out: Tensor | None = None) -> Any:
    'x cut along an axis, into parts of given sizes or a count of equal ones'
def sqrt(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the square root'
def square(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x * x'
def squeeze(input: ArrayLike, axis: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'x without some axes of size 1, or all of them'
def stack(*operands: ArrayLike, axis: int = 0, out: Tensor | None = None) -> Tensor:
    'tensors joined along a new axis'
def std(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, correction: float = 0.0, *, out: Tensor | None = None) -> Tensor:
    'the standard deviation over some axes, or all'
def subtract(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a - b'
def subtract_n(*operands: ArrayLike, out: Tensor | None = None) -> Tensor:
    'a - b - c and so on, from the left'
def sum(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, out: Tensor | None = None) -> Tensor:
    'the sum over some axes, or all'
def swap_axes(input: ArrayLike, axis0: int, axis1: int, *, out: Tensor | None = None) -> Tensor:
    'x with two axes exchanged'
def swish(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x * sigmoid(x)'
def take(input: ArrayLike, other: ArrayLike, axis: int = 0, *, out: Tensor | None = None) -> Tensor:
    'the slices that the indices pick along an axis'
def take_along_axis(input: ArrayLike, other: ArrayLike, axis: int = -1, *, out: Tensor | None = None) -> Tensor:
    'for each index, the element that it picks along an axis'
def tan(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the tangent'
def tanh(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the hyperbolic tangent'
def tensordot(input: ArrayLike, other: ArrayLike, axes: int = 2, a_axes: int | Sequence[int] | None = None, b_axes: int | Sequence[int] | None = None, *, out: Tensor | None = None) -> Tensor:
    'sums of products over the listed axes, or else the last of a and first of b'
def tile(input: ArrayLike, repetitions: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    'x repeated along each axis'
def to(input: ArrayLike, device: DeviceLike = None, mapped: bool = False, *, out: Tensor | None = None) -> Tensor:
    'x on a device, in its ordinary or its mapped memory'
def top_k(input: ArrayLike, axis: int, largest: bool, k: int, *, out: Tensor | None = None) -> Any:
    'the k largest, or smallest, along an axis, and their positions'
def tril(input: ArrayLike, k: int = 0, *, out: Tensor | None = None) -> Tensor:
    'each matrix with zeros above diagonal k'
def triu(input: ArrayLike, k: int = 0, *, out: Tensor | None = None) -> Tensor:
    'each matrix with zeros below diagonal k'
def trunc(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'x, rounded toward zero'
def trunc_divide(input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a / b, rounded toward zero'
def unfold(input: ArrayLike, axis: int, size: int, step: int = 1, *, out: Tensor | None = None) -> Tensor:
    'sliding windows along an axis'
def uniform(shape: int | Sequence[int], low: float = 0.0, high: float = 1.0, *, generator: ArrayLike = None, dtype: DTypeLike = None, out: Tensor | None = None) -> Tensor:
    'floats spread evenly from low to high'
def unique_all(input: ArrayLike, *, out: Tensor | None = None) -> Any:
    'the distinct values, rising; where each first is; which of them each element is; how often each occurs'
def unique_counts(input: ArrayLike, *, out: Tensor | None = None) -> Any:
    'the distinct values, rising, and how often each occurs'
def unique_inverse(input: ArrayLike, *, out: Tensor | None = None) -> Any:
    'the distinct values, rising, and which of them each element is'
def unique_values(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'the distinct values, rising'
def unstack(input: ArrayLike, axis: int = 0, *, out: Tensor | None = None) -> Any:
    'each layer of x along an axis, without that axis'
def uprank(input: ArrayLike, count: int = 1, *, out: Tensor | None = None) -> Tensor:
    'x with axes of size 1 put in front'
def var(input: ArrayLike, axis: int | Sequence[int] | None = None, keepdims: bool = False, correction: float = 0.0, *, out: Tensor | None = None) -> Tensor:
    'the variance over some axes, or all'
def vecdot(input: ArrayLike, other: ArrayLike, axis: int = -1, *, out: Tensor | None = None) -> Tensor:
    'dot products along an axis'
def where(condition: ArrayLike, input: ArrayLike, other: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'a where the condition holds, else b'
def xavier_normal(shape: int | Sequence[int], gain: float = 1.0, *, generator: ArrayLike = None, dtype: DTypeLike = None, out: Tensor | None = None) -> Tensor:
    'normal weights of variance gain^2 * 2 / (fan in + fan out)'
def xavier_uniform(shape: int | Sequence[int], gain: float = 1.0, *, generator: ArrayLike = None, dtype: DTypeLike = None, out: Tensor | None = None) -> Tensor:
    'uniform weights of variance gain^2 * 2 / (fan in + fan out)'
def zeros(shape: int | Sequence[int], dtype: DTypeLike = None, *, out: Tensor | None = None) -> Tensor:
    'zeros, in a given shape and dtype'
def zeros_like(input: ArrayLike, *, out: Tensor | None = None) -> Tensor:
    'zeros, in the shape and dtype of x'
