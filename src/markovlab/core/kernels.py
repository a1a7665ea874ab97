"""numba for plain loops over arrays, with less than half the wait for its compiler.

That wait grows with the LLVM code that numba writes, and most of it serves Python's generality:
reference counts, indices from the end, iterators. The functions compiled here do without:

- An index is never negative, and a variable keeps one type.
- They return numbers only. Python makes the arrays that they fill.
- Their own arrays come from `empty` and `integers`, and last until they return or make them again.
"""

import gc
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, compiler, event, lowering, typed_passes
from numba.core.compiler_machinery import register_pass
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])
BYTES, SIZE = cgutils.voidptr_t, cgutils.intp_t
CACHE_LINE = 64
# They serve closures, `with`, expressions of whole arrays, and variables of several types.
UNUSED_PASSES = ("InlineClosureLikes", "WithLifting", "NopythonRewrites", "ReconstructSSA")
COMPILING = "markovlab is compiling code for this computer. Later runs will reuse it."


def kernel(function: F) -> F:
    """For Python to call. It is cached, and releases the GIL."""
    return _compiled(function, cache=True, nogil=True)


def inlined(function: F) -> F:
    """For compiled code alone to call."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def subroutine(function: F) -> F:
    """Likewise, for what is too long to be worth a copy at every call."""
    return _compiled(function, no_cpython_wrapper=True)


def _compiled(function: F, **options: Any) -> F:
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, njit(pipeline_class=_Compiler, **options)(function))


class _Notice(event.Listener):
    """Explains the first wait. Code that comes from the cache raises no event."""

    due = True

    def on_start(self, event: Any) -> None:
        if self.due and str(event.data["dispatcher"].py_func.__module__).startswith("markovlab."):
            self.due = False
            print(COMPILING, file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


NOTICE = _Notice()
event.register("numba:compile", NOTICE)


class _Lower(lowering.Lower):
    """Writes the commonest statements in a few instructions, and leaves the rest to numba."""

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (pointer := self._element(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        kind = self.typeof(value.name).dtype
        item = self.context.unpack_value(self.builder, kind, pointer, align=1)
        return self.context.cast(self.builder, item, kind, resty)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        if (pointer := self._element(target_var, index_var)) is None:
            return super().lower_setitem(target_var, index_var, value_var, signature)
        kind = self.typeof(target_var.name).dtype
        item = self._cast_var(value_var, kind)
        return self.context.pack_value(self.builder, kind, item, pointer, align=1)

    def _element(self, array: Any, index: Any) -> Any:
        """Its address, if the array is in C order and has an integer for each axis."""
        kind, by, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        if not isinstance(kind, types.Array) or kind.layout != "C":
            return None
        places = _whole_numbers(self.context, builder, by, self.loadvar(index.name))
        if len(places) != kind.ndim or self.context.enable_boundscheck:
            return None
        field = self.context.data_model_manager[kind].get_field_position
        whole, offset = self.loadvar(array.name), places[0]
        for axis in range(1, kind.ndim):
            length = builder.extract_value(whole, [field("shape"), axis])
            offset = builder.add(builder.mul(offset, length), places[axis])
        return builder.gep(builder.extract_value(whole, field("data")), [offset], inbounds=True)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        builder = self.builder
        if expr.op == "pair_first":
            return builder.extract_value(self.loadvar(expr.value.name), 0)
        kind = self.typeof(expr.value.name) if expr.op in ("getiter", "iternext") else None
        if kind not in (types.range_state64_type, types.range_iter64_type):
            return super().lower_expr(resty, expr)
        # A range is (start, stop, step). Its iterator has a counter's address for the start.
        first, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
        if expr.op == "getiter":
            fields = [cgutils.alloca_once_value(builder, first), stop, step]
        else:
            value = builder.load(first)
            builder.store(builder.add(value, step, flags=["nsw"]), first)
            below, above = (builder.icmp_signed(sign, value, stop) for sign in "<>")
            fields = [value, builder.select(builder.icmp_signed(">", step, SIZE(0)), below, above)]
        return cgutils.make_anonymous_struct(builder, fields, self.context.get_value_type(resty))

    def delvar(self, name: str) -> None:
        """No references are counted, so there is nothing to release."""

    def post_lower(self) -> None:
        super().post_lower()
        # Otherwise registers that spill can straddle cache lines and pages, by the luck of the run.
        self.function.attributes.alignstack = CACHE_LINE
        self.function.attributes.add("nounwind")  # llvmlite writes the former only beside another
        # The inner loops are short, or on lanes already: more copies of them would gain nothing.
        hints = [
            ["llvm.loop.unroll.runtime.disable"],
            ["llvm.loop.isvectorized", cgutils.int32_t(1)],
        ]
        loop = self.module.add_metadata([self.module.add_metadata(hint) for hint in hints])
        loop.operands = (loop, *loop.operands)
        for block in self.function.blocks:
            if isinstance(last := block.terminator, ir.Ret):
                self.builder.position_before(last)
                for owner in vars(self.function).get("owners", ()):
                    _free(self.builder, owner)
            elif last is not None:
                last.set_metadata("llvm.loop", loop)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "markovlab_lowering", _Lower


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if one is typed_passes.NativeLowering else one, description)
            for one, description in manager.passes
            if one.__name__ not in UNUSED_PASSES
        ]
        manager.finalize()
        return [manager]

    def compile_extra(self, func: Any) -> Any:
        if self.state.flags.no_cpython_wrapper:  # it will be optimised as part of its caller
            self.state.library = self.state.targetctx.codegen().create_library(func.__qualname__)
            self.state.library._optimize_final_module = lambda: None
        collecting = gc.isenabled()
        gc.disable()  # it would walk through all of pandas again and again
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()

    # CPython keeps frames in small blocks, and maps and unmaps one for every call across the end
    # of the last. After a frame this large there is room for all the calls that the compiler makes.
    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=2**15)


def _whole_numbers(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """Those of an integer or a tuple of them. Anything else has none."""
    kinds = list(getattr(kind, "types", [kind]))
    if not all(isinstance(one, types.Integer) for one in kinds):
        return []
    values = [value] if kinds == [kind] else cgutils.unpack_tuple(builder, value)
    return [context.cast(builder, *pair, types.intp) for pair in zip(values, kinds, strict=True)]


def _call(builder: Any, name: str, result: Any, argument: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    if result == BYTES:
        function.return_value.add_attribute("noalias")
    return builder.call(function, [argument])


def _free(builder: Any, owner: Any) -> None:
    _call(builder, "PyMem_RawFree", ir.VoidType(), builder.load(owner))


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """An array in C order, over memory that it does not own."""
    element = context.get_data_type(kind.dtype)
    strides = [SIZE(context.get_abi_sizeof(element))]
    items = SIZE(1)
    for length in shape[::-1]:
        strides.insert(0, builder.mul(strides[0], length))
        items = builder.mul(items, length)
    fields = {
        "nitems": items,
        "itemsize": strides[-1],
        "data": builder.bitcast(data, element.as_pointer()),
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides[1:]),
    }
    array, model = context.get_constant_null(kind), context.data_model_manager[kind]
    for name, value in fields.items():
        array = builder.insert_value(array, value, model.get_field_position(name))
    return array


def _allocator(dtype: Any) -> Any:
    @intrinsic
    def allocate(typing: Any, shape: Any) -> Any:
        kind = types.Array(dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            lengths, size = _whole_numbers(context, builder, shape, arguments[0]), SIZE(8)
            for length in lengths:
                size = builder.mul(size, length)
            with builder.goto_entry_block():
                owner = builder.alloca(BYTES)
                builder.store(BYTES(None), owner)
            vars(builder.function).setdefault("owners", []).append(owner)
            _free(builder, owner)
            memory = _call(builder, "PyMem_RawMalloc", BYTES, builder.add(size, SIZE(CACHE_LINE)))
            builder.store(memory, owner)
            cgutils.guard_memory_error(context, builder, memory)
            gap = builder.and_(builder.neg(builder.ptrtoint(memory, SIZE)), SIZE(CACHE_LINE - 1))
            return array_at(context, builder, kind, builder.gep(memory, [gap]), lengths)

        return kind(shape), generate

    return allocate


empty, integers = _allocator(types.float64), _allocator(types.int64)


def _clear(typing: Any, array: Any) -> Any:
    """Fill an array in C order with zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own = context.make_array(array)(context, builder, arguments[0])
        cgutils.memset(builder, own.data, builder.mul(own.itemsize, own.nitems), 0)

    return types.void(array), generate


clear: Any = intrinsic(_clear)
