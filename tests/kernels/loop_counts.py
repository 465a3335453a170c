"""Importing this makes every loop of a compiled function count its iterations.

It rewrites the kernels' modules as they are imported, so it knows nothing of their estimates or
their meters. Import it before them, and use one thread.
"""

import ast
import sys
from importlib.machinery import PathFinder, SourceFileLoader

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

DECORATORS = {"compiled", "inlined", "borrowing", "reassociating"}
_count = np.zeros(1, np.int64)
binding.add_symbol("loop_iterations", _count.ctypes.data)


def iterations():
    return int(_count[0])


@intrinsic
def count_iteration(_):
    def generate(context, builder, signature, arguments):
        module, integer = builder.module, ir.IntType(64)
        total = module.globals.get("loop_iterations")
        total = total or ir.GlobalVariable(module, integer, "loop_iterations")
        builder.store(builder.add(builder.load(total), integer(1)), total)
        return context.get_dummy_value()

    return types.void(), generate


def is_compiled(node):
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
    return any(getattr(decorator, "id", None) in DECORATORS for decorator in decorators)


class CountingLoader(SourceFileLoader):
    def get_code(self, name):
        tree = ast.parse(self.get_source(name))
        for function in filter(is_compiled, ast.walk(tree)):
            for loop in ast.walk(function):
                if isinstance(loop, ast.For | ast.While):
                    call = ast.Call(ast.Name("count_iteration", ast.Load()), [], [])
                    loop.body.insert(0, ast.Expr(call))
        return compile(ast.fix_missing_locations(tree), self.path, "exec", dont_inherit=True)

    def exec_module(self, module):
        module.count_iteration = count_iteration
        super().exec_module(module)


class CountingFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name.startswith("graphkin_kernels.") and (spec := super().find_spec(name, path)):
            spec.loader = CountingLoader(name, spec.origin)
            return spec
        return None


assert "graphkin_kernels" not in sys.modules
sys.meta_path.insert(0, CountingFinder)
