"""The factors of a formula: the columns and expressions that its terms multiply."""

import ast
from collections.abc import Collection, Container, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from shortlist.data.checks import listed, suggestion
from shortlist.data.formulas.evaluation import Evaluation, is_known
from shortlist.data.table import Table


class ColumnsByName(Mapping[str, pd.Series]):
    """A table's columns by name, read only when asked for."""

    def __init__(self, table: Table, extra: Mapping[str, pd.Series] | None = None) -> None:
        self.table, self.extra = table, dict(extra or {})
        self.position = {name: i for i, name in enumerate(table.names)}

    def __getitem__(self, name: str) -> pd.Series:
        return self.extra[name] if name in self.extra else self.table.series(self.position[name])

    def __contains__(self, name: object) -> bool:
        return name in self.extra or name in self.position

    def __iter__(self) -> Iterator[str]:
        return iter(self.position | self.extra)

    def __len__(self) -> int:
        return len(self.position | self.extra)


@dataclass(eq=False)
class Factor:
    """A column, or an expression with the statistics that it learnt from the training rows."""

    text: str
    tree: ast.expr
    reads: list[str]
    state: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of_column(cls, name: str) -> Self:
        return cls(name, ast.Name(name, ast.Load()), [name])

    @classmethod
    def of_expression(cls, text: str, tree: ast.expr, columns: Container[str]) -> Self:
        called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
        names = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called}
        return cls(text, tree, sorted(name for name in names if name in columns))

    @property
    def column(self) -> str | None:
        """The column that it is, if it is no expression."""
        return self.tree.id if isinstance(self.tree, ast.Name) else None

    @property
    def meaning(self) -> str:
        """Equal for all spellings of one factor."""
        return ast.dump(self.tree)

    @property
    def function(self) -> str | None:
        """The name that it is a call of, if it is one."""
        match self.tree:
            case ast.Call(ast.Name(name)):
                return name
        return None

    @property
    def is_marked_categorical(self) -> bool:
        return self.function in ("C", "factor")

    def arguments(self) -> list[Self]:
        """Of a call, in the order written."""
        assert isinstance(self.tree, ast.Call)
        trees = [*self.tree.args, *(keyword.value for keyword in self.tree.keywords)]
        return [self.of_expression(ast.unparse(tree), tree, self.reads) for tree in trees]

    def learn(self, columns: ColumnsByName) -> dict[str, Any]:
        """`values` on the training rows, where a new gap or infinity is an error."""
        values = self._evaluate(columns, self.state)
        if self.column is None:
            had_gap = np.any([columns[name].isna() for name in self.reads], axis=0)
            for each in map(pd.Series, values.values()):
                if ((each.isna() | each.isin([np.inf, -np.inf])) & ~had_gap).any():
                    raise ValueError(
                        f"{self.text} in the formula is NaN or infinite for some rows. Check "
                        f"{listed(self.reads)} for zeros and negative values."
                    )
        return values

    def values(self, columns: ColumnsByName) -> dict[str, Any]:
        """By name, the one or more columns that it stands for."""
        return self._evaluate(columns, deepcopy(self.state))

    def _evaluate(self, columns: ColumnsByName, state: dict[Any, Any]) -> dict[str, Any]:
        self._check_names(columns)
        if self.column is not None:
            return {self.text: columns[self.column]}
        try:
            with np.errstate(all="ignore"):
                read = {name: columns[name] for name in self.reads}
                result = Evaluation(read, state).value(self.tree)
        except Exception as error:
            raise ValueError(f"{self.text} in the formula failed: {error}") from error
        if np.shape(result)[:1] != (columns.table.n_rows,):
            raise ValueError(f"{self.text} in the formula must give one value for each row.")
        if np.ndim(result) == 1:
            return {self.text: result}
        return {f"{self.text}[{i}]": column for i, column in enumerate(np.asarray(result).T, 1)}

    def _check_names(self, columns: ColumnsByName) -> None:
        nodes = list(ast.walk(self.tree))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        for node in names:
            if node.id in local or (self.column is None and is_known(node.id, node in called)):
                continue
            if node in called:
                raise ValueError(
                    f"The formula calls {node.id}(), which is not one of its functions. "
                    "NumPy's are there as np.name()."
                )
            if node.id not in columns:
                raise unknown_name(node.id, columns)


def unknown_name(name: str, columns: Collection[str]) -> ValueError:
    return ValueError(
        f"The formula names {name!r}, which is not a column. {suggestion(name, list(columns))} "
        "Put a name with spaces or signs between `backticks`."
    )
