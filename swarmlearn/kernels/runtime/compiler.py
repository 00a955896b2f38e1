"""Numba's compiler, without the work that kernels do not need. That is most of its time.

Numba optimises every function and turns it into machine code, and does both again in each caller.
Here only a whole kernel is optimised, with its callees linked into it, and only once.
"""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from inspect import signature
from threading import Event
from typing import Any, NamedTuple

from llvmlite import binding as llvm
from numba import types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from swarmlearn.kernels.runtime.lowering import ShortLowering
from swarmlearn.kernels.runtime.references import Reference, as_passed
from swarmlearn.utils.garbage import paused_collection

_NOTICE = (
    "swarmlearn is compiling its kernels, which takes some seconds and is cached. "
    "`python -m swarmlearn.precompile` does that ahead of time."
)
announced = Event()
"""Whether this process has said that it is compiling."""

# These serve language features that kernels do without, such as closures and array expressions.
_NEEDLESS_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "inline_inlinables",
    "make_function_op_code_to_jit_function",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "nopython_rewrites",
    "rewrite_semantic_constants",
    "dead_branch_prune",
    "Rewrite dynamic raises",
}


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code whose functions are not optimised one by one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(cpu_target.target_context.codegen(), function.__name__)

    def _optimize_functions(self, module: Any) -> None:
        pass


class _KernelLibrary(_Library):
    """A kernel with its callees, and the wrapper that unpacks Python's arguments for it."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:  # It is long, and only calls Python's C functions.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = True
        # Kernels block their hot loops by hand. Unrolling all the others doubles the code.
        tuning.loop_unrolling = tuning.loop_interleaving = False
        passes = llvm.create_pass_builder(self.codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class _CalleeLibrary(_Library):
    """LLVM code that is only ever linked into other code."""

    def __init__(self, function: Callable[..., Any], kinds: tuple[Any, ...], inline: bool) -> None:
        super().__init__(function)
        self._inline = inline
        parameters = zip(signature(function).parameters, kinds, strict=True)
        self._references = {f"arg.{name}" for name, kind in parameters if type(kind) is Reference}

    def add_ir_module(self, module: Any) -> None:
        (function,) = (each for each in module.functions if not each.is_declaration)
        if self._inline:  # Numba's own flag would compile all that it calls a second time.
            function.attributes.add("alwaysinline")
        for argument in function.args:
            # A tuple never changes. Unless told so, LLVM reads it again after every store.
            if argument.name in self._references:
                argument.add_attribute("noalias")
        super().add_ir_module(module)

    def finalize(self) -> None:
        """Leave it to the kernel to link this code's callees, so that each is linked once."""
        self.callees = list(dict.fromkeys(self._linking_libraries))
        self._finalized = True


class _Callee(NamedTuple):
    library: _CalleeLibrary
    fndesc: Any
    signature: Any


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Numba looks every operation up under these, and hashes and compares its own very slowly."""

    def __hash__(self) -> int:
        return len(self._values)

    def __eq__(self, other: Any) -> bool:
        return bool(self._values == other._values)


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    """Numba's pipeline without its needless passes."""

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        replacements = dict.fromkeys(_NEEDLESS_PASSES)
        # Only a generator needs to know where variables die, and to keep its ranges between calls.
        if not self.state.func_id.is_generator:
            replacements |= {"ir_legalization": None, "native_lowering": ShortLowering}
        passes = ((replacements.get(each.name(), each), text) for each, text in manager.passes)
        manager.passes = [(each, text) for each, text in passes if each]
        manager.finalize()
        return [manager]


class KernelCompiler(_Compiler):
    """The ``pipeline_class`` of a function that Python calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _announce()
        self.state.library = _KernelLibrary(function)
        self.state.library.enable_object_caching()
        with paused_collection():
            return super().compile_extra(function)


def _announce() -> None:
    """Explain the wait, once, to someone who sits at a terminal."""
    with suppress(AttributeError, ValueError, OSError):  # The stream is None, closed or broken.
        if not announced.is_set() and sys.stderr.isatty():
            announced.set()
            print(_NOTICE, file=sys.stderr, flush=True)


def link(
    name: Callable[..., Any],
    choose: Callable[..., Callable[..., Any]],
    options: dict[str, Any],
    inline: bool = False,
) -> None:
    """Make a call of ``name`` in compiled code run the function that its types ``choose``."""

    @cache
    def compiled(*kinds: Any) -> _Callee:
        flags = cpu_target.options.parse_as_flags(_Flags(), options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        function = choose(*kinds)
        library = _CalleeLibrary(function, kinds, inline)
        result = _Compiler(*contexts, library, kinds, None, flags, {}).compile_extra(function)
        library.finalize()
        callee = _Callee(library, result.fndesc, result.signature)
        # The rest is a great many objects, which are cheap to free while they are in cache.
        result = callee.fndesc.typemap = callee.fndesc.calltypes = None
        gc.collect(0)
        return callee

    @wraps(name)  # Numba reads the parameters from it.
    def typer(*kinds: Any) -> Any:
        return compiled(*map(as_passed, kinds)).signature.return_type(*kinds)

    def call(context: Any, builder: Any, given: Any, values: Any) -> Any:
        callee = compiled(*map(as_passed, given.args))
        context.add_linking_libs([callee.library, *callee.library.callees])
        arguments = [
            value if kind == as_passed(kind) else cgutils.alloca_once_value(builder, value)
            for kind, value in zip(given.args, values, strict=True)
        ]
        return context.call_internal(builder, callee.fndesc, callee.signature, arguments)

    type_callable(name)(lambda _: typer)
    lower_builtin(name, types.VarArg(types.Any))(call)
