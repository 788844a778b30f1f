"""Tensors and autograd, on devices that are plugins."""

from tenon import _core

__version__ = _core.version
