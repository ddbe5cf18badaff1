"""Seeded random materialized views that can be refreshed incrementally, and queries that they may or may not answer."""

from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

from random_sql import Table

TABLES = (
    Table("by_k", "distkey (k) sortkey (k)", 24, 6, 0.15),
    Table("by_s", "distkey (s)", 12, 6, 0.15),
    Table("spread", "diststyle even", 16, 6, 0.2),
    Table("whole", "diststyle all", 7, 6, 0),
)

# Halves are exact as floats, so their sums do not depend on the order of the terms.
NUMBERS = ("{t}.a", "{t}.b", "{t}.d", "{t}.d::float", "{t}.a * {t}.k - 3", "{t}.b * interval '1 hour'")
KEYS = ("{t}.k", "{t}.b", "{t}.s", "{t}.a % 2", "{t}.d", "collate({t}.s, 'case_insensitive')", "{t}.k > 2")
CONDITIONS = ("{t}.k > {n}", "{t}.k <= {n}", "{t}.k = {n}", "{t}.b <> {n}", "{t}.k in (1, 2, {n})", "{t}.s like '%e%'")


@dataclass(frozen=True)
class Select:
    source: str
    aliases: tuple[str, ...]
    conditions: tuple[str, ...]
    keys: tuple[str, ...]
    calls: tuple[str, ...]
    having: str = ""

    def __str__(self) -> str:
        items = ", ".join(f"{item} as c{at}" for at, item in enumerate(self.keys + self.calls))
        where = " where " + " and ".join(self.conditions) if self.conditions else ""
        groups = " group by " + ", ".join(self.keys) if self.keys and self.calls else ""
        return f"select {items} from {self.source}{where}{groups}{self.having}"


class Views:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)

    def table(self) -> str:
        return self.random.choice(TABLES).name

    def pick(self, forms: tuple[str, ...], aliases: tuple[str, ...], counts: list[int]) -> tuple[str, ...]:
        chosen = self.random.sample(forms, self.random.choice(counts))
        return tuple(form.format(t=self.random.choice(aliases), n=self.random.randrange(6)) for form in chosen)

    def calls(self, aliases: tuple[str, ...]) -> tuple[str, ...]:
        functions = ["count", "sum", "avg", "min", "max"]
        calls = [f"{self.random.choice(functions)}({value})" for value in self.pick(NUMBERS, aliases, [1, 2, 3])]
        return (*calls, *self.pick(("count(*)", "min({t}.s)", "max({t}.s)", "sum({t}.a) + 1"), aliases, [0, 1]))

    def select(self, *, unions: bool) -> Select:
        def relation() -> str:
            is_union = unions and self.random.random() < 0.2
            return (
                f"(select * from {self.table()} union all select * from {self.table()})" if is_union else self.table()
            )

        aliases = ("t", "u", "v")[: self.random.choice([1, 1, 2, 2, 3])]
        source = f"{relation()} t"
        for before, alias in pairwise(aliases):
            source += f" join {relation()} {alias} on {before}.{self.random.choice('ka')} = {alias}.k"
        conditions = self.pick(CONDITIONS, aliases, [0, 1, 1, 2])
        if self.random.random() < 0.3:
            return Select(source, aliases, conditions, self.pick(KEYS + NUMBERS, aliases, [1, 3, 6]), ())
        having = self.random.choice(["", "", " having count(*) > 2", " having sum(t.b) < 9"])
        return Select(source, aliases, conditions, self.pick(KEYS, aliases, [0, 1, 2, 3]), self.calls(aliases), having)

    def view(self) -> str:
        if self.random.random() < 0.15:
            parts = [
                "select k, sum(a) as n from {} group by k having min(b) < 3",
                "select k, a as n from {} where b > 1",
            ]
            return " union all ".join(self.random.choice(parts).format(self.table()) for _ in range(3))
        return str(self.select(unions=True))

    def near(self, view: Select) -> Select:
        """Mostly a narrowing or a roll-up of the view, and now and then something that it cannot answer."""

        def some(items: tuple[str, ...], share: float) -> tuple[str, ...]:
            return tuple(item for item in items if self.random.random() < share)

        conditions = some(view.conditions, 0.85) + self.pick(CONDITIONS, view.aliases, [0, 0, 1])
        keys = some(view.keys, 0.6) + some(self.pick(KEYS, view.aliases, [1]), 0.1)
        calls = some(view.calls, 0.8) + some(self.calls(view.aliases), 0.1) + some(("count(distinct t.k)",), 0.1)
        return replace(
            view, conditions=conditions, keys=keys, calls=calls or (() if keys else ("count(*)",)), having=""
        )

    def change(self) -> str:
        table = self.random.choice(TABLES)
        (condition,) = self.pick(CONDITIONS, (table.name,), [1])
        rows = ", ".join(self.random.sample(table.content(self.random), self.random.choice([1, 5])))
        return self.random.choice(
            [
                *[f"insert into {table.name} values {rows}"] * 3,
                f"delete from {table.name} where {condition} and a % 2 = {self.random.randrange(2)}",
                f"update {table.name} set a = (a + 1) % 6, d = d + 0.5 where {condition}",
                f"update {table.name} set k = b, b = k where {condition}",
            ]
        )
