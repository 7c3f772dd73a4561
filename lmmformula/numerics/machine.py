"""The few machine operations that numba does not expose, and the calling convention of kernels.

A kernel fills one buffer of rows that are `CHUNK` wide: the log density, a derivative for each
input, then the inputs and the data. Fixed distances between rows let the compiler vectorise it.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import extending, types

from .linking import InlinedOnly

# numba's stubs lack some options, and count an intrinsic's context among the caller's arguments.
intrinsic: Any = extending.intrinsic
_compile: Any = numba.njit

CHUNK = 128
KERNEL_SIGNATURE = types.void(types.int64, types.int64, types.CPointer(types.float64))

# Infinities and NaN keep their meaning: the sampler relies on them to reject a point.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_INLINED: dict[str, Any] = {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": InlinedOnly,
}
inlined = _compile(**OPTIONS, **_INLINED)
inlined_sum = _compile(error_model="numpy", fastmath={"contract", "reassoc"}, **_INLINED)


@intrinsic
def select(_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two numbers without branching."""
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda _c, builder, _s, arguments: builder.select(*arguments)


@intrinsic
def to_bits(_context: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda _c, builder, _s, a: builder.bitcast(a[0], ir.IntType(64))


@intrinsic
def from_bits(_context: Any, value: Any) -> Any:
    return types.float64(types.int64), lambda _c, builder, _s, a: builder.bitcast(a[0], ir.DoubleType())


@intrinsic
def pointer(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


@intrinsic
def call_kernel(_context: Any, kernel: Any, rows: Any, inputs: Any, buffer: Any) -> Any:
    """Call the kernel at one address on the buffer at another."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        parameters = [context.get_value_type(kind) for kind in KERNEL_SIGNATURE.args]
        function = builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), parameters).as_pointer())
        builder.call(function, [arguments[1], arguments[2], builder.inttoptr(arguments[3], parameters[2])])
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64, types.int64), generate


@intrinsic
def call_density(
    _context: Any, density: Any, size: Any, x: Any, gradient: Any, out: Any, program: Any
) -> Any:
    """Call the log density at one address, as nutpie does. Gives its status."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        return builder.call(
            builder.inttoptr(arguments[0], ir.FunctionType(word, [word] * 5).as_pointer()), arguments[1:]
        )

    return types.int64(*[types.int64] * 6), generate
