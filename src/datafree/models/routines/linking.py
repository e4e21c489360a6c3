"""Calls between separately compiled C functions.

numba cannot cache code that holds an address, since addresses differ between processes. It can
cache code that holds a symbol's name, which each process binds before it loads the code.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from datafree.kernels.jit import c_function
from datafree.support.files import digest

ARRAY, COUNT = types.CPointer(types.float64), types.int64


def routine(*arguments: Any) -> Callable[[Callable[..., None]], Any]:
    """A decorator that compiles a C function of these types, which generated code calls by name."""

    def compile_and_name(function: Callable[..., None]) -> Any:
        """Compile the function, and register it under a name that cached code can call it by."""
        signature, name = types.void(*arguments), f"{function.__module__}.{function.__name__}"
        # The cache is named after the function, and numba misses an edit to what that inlines.
        neighbours = sorted(Path(inspect.getfile(function)).parent.glob("*.py"))
        function.__qualname__ += f"_{digest(*(path.read_bytes() for path in neighbours))}"
        binding.add_symbol(name, c_function(function, signature).address)
        return types.ExternalFunction(name, signature)

    return compile_and_name


def address_of(compiled: Any) -> Any:
    """A function that gives compiled code the address of the C function `compiled`."""
    name = f"{compiled.__module__}.{compiled.__name__}"
    binding.add_symbol(name, compiled.address)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        """Emit LLVM code for the C function's address, by its name so that it can be cached."""
        module = builder.module
        symbol = module.globals.get(name) or ir.GlobalVariable(module, ir.IntType(8), name)
        return builder.ptrtoint(symbol, ir.IntType(64))

    return intrinsic(lambda _: (COUNT(), generate))
