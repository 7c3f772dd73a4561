"""Read a forced-choice questionnaire and its key into a table with a row for each statement shown."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lmmformula.errors import DataError, did_you_mean, list_some, name_rows, warn
from lmmformula.io.reshaping import as_text, in_order, refuse_taken, require_columns, require_complete
from lmmformula.io.sources import as_table

from .roles import Roles

REFERENCE = "first"
_KEY = ["block", "item", "trait", "keying"]
_SIGNS = {"1": 1.0, "+1": 1.0, "+": 1.0, "positive": 1.0, "-1": -1.0, "-": -1.0, "negative": -1.0}


def read_key(key: Any) -> pd.DataFrame:
    """A row for each statement of each block, with its `position` there and its `statement` level."""
    table = as_table(key)
    require_columns(table, ["block", "trait", "keying"], "the key has")
    position = table.groupby("block", sort=False, dropna=False).cumcount() + 1
    if "item" not in table.columns:
        table = table.assign(item=as_text(table["block"]) + "_" + position.astype(str))
    require_complete(table, _KEY)
    key = pd.DataFrame({name: as_text(table[name]).to_numpy() for name in _KEY})
    key = key.assign(keying=key["keying"].str.lower().map(_SIGNS), position=position.to_numpy())
    items = key.groupby("item", sort=False)
    for is_bad, fault in (
        (key["keying"].isna(), "a keying other than 1 or -1"),
        (key.duplicated(["block", "item"]), "two places in one block"),
        (items[["trait", "keying"]].transform("nunique").max(axis=1) > 1, "more than one trait or keying"),
        (key.groupby("block")["item"].transform("size") < 2, "no other statement in its block"),
    ):
        if is_bad.any():
            raise DataError(f"the key gives item {list_some(key['item'][is_bad].unique())} {fault}.")
    if (key["keying"] == key["keying"].iloc[0]).all():
        warn(
            "All statements are keyed alike, so the answers say little about a person's overall level, and "
            "scores and trait correlations will lean on the priors. Mix in reversed statements."
        )
    return key.assign(statement=np.where(_is_reference(key), REFERENCE, "_" + key["item"]))


def _is_reference(key: pd.DataFrame) -> np.ndarray:
    """Only differences matter, so one statement is the reference among all that are linked by blocks."""
    items, blocks = pd.factorize(key["item"])[0], pd.factorize(key["block"])[0]
    shown = sparse.csr_array((np.ones(len(key)), (items, blocks)))
    linked = sparse.csgraph.connected_components(shown @ shown.T)[1]
    return np.isin(items, np.unique(linked, return_index=True)[1])


def read_statements(columns: Roles, key: Any) -> pd.DataFrame:
    """The user's rows, with the key's columns, `participant`, `chosen` and, if blocks were ranked, `rank`."""
    table, names = columns.table, columns.names
    # A column that the user named must exist; a default name only tells the layout.
    has = {role: name in table.columns or name not in (None, role) for role, name in names.items()}
    require_columns(table, [name for role, name in names.items() if has[role]])
    if key is None:
        if not has["item"] or not {"trait", "keying"} <= set(table.columns):
            raise DataError("give key=, a table with a row a statement: its block, item, trait and keying.")
        require_columns(table, [names["block"]])
        key = (
            table[[names["block"], names["item"], "trait", "keying"]].set_axis(_KEY, axis=1).drop_duplicates()
        )
    key = read_key(key)
    if has["item"] or has["block"]:
        require_columns(table, [names["participant"]])
        require_complete(table, [names[role] for role in ("participant", "block", "item") if has[role]])
    index = table.index.to_flat_index() if table.index.is_unique else pd.RangeIndex(len(table))
    people = table[names["participant"]] if has["participant"] else index
    table = table.set_axis(index.rename(None)).assign(participant=people.to_numpy())
    if has["item"]:
        rows = _from_statements(table, columns, key, has)
    else:
        rows = _from_blocks(table, columns, key) if has["block"] else _from_people(table, key)
    if (twice := rows.duplicated(["participant", "block", "item"])).any():
        first = rows[twice].iloc[0]
        raise DataError(f"participant {first['participant']} answered block {first['block']} more than once.")
    silent = rows.groupby("participant")["chosen"].count() == 0
    if silent.any():
        warn(f"There are no answers from participant {list_some(silent.index[silent])}. They get no scores.")
    if unanswered := sorted(set(key["block"]) - set(rows["block"][rows["chosen"].notna()])):
        raise DataError(f"nobody answered block {list_some(unanswered)}. Drop it from the data and the key.")
    levels = {name: in_order(key[name]).categories for name in ("block", "item", "trait")}
    levels["statement"] = pd.Index([REFERENCE, *key["statement"]]).unique()
    return rows.assign(**{name: pd.Categorical(rows[name], x) for name, x in levels.items()})


def _match(given: pd.Series, known: pd.Series, kind: str) -> None:
    found, listed = given.unique().tolist(), known.unique().tolist()
    for names, others, problem in ((listed, found, "the key names"), (found, listed, "the data have")):
        if unknown := [name for name in names if name not in others]:
            lacks = "the data lack" if names is listed else "the key lacks"
            hint = did_you_mean(unknown[0], set(others) - set(names))
            raise DataError(f"{problem} {kind} {list_some(unknown)}, which {lacks}.{hint}")


def _from_statements(
    table: pd.DataFrame, columns: Roles, key: pd.DataFrame, has: dict[str, bool]
) -> pd.DataFrame:
    on = ["item", "block"] if has["block"] else ["item"]
    given = pd.DataFrame({role: as_text(table[columns.names[role]]).to_numpy() for role in on})
    _match(given["item"], key["item"], "item")
    if key.duplicated(on).any():
        raise DataError("a statement stands in several blocks, so name the data's column with block=.")
    found = given.merge(key, how="left", on=on)
    if (is_bad := found["trait"].isna().to_numpy()).any():
        raise DataError(f"the key puts the item in another block in {name_rows(table.index, is_bad)}.")
    table = table.assign(**{name: found[name].to_numpy() for name in key.columns})
    if has["rank"]:
        return _ranked(table, columns.numbers("rank"))
    return table.assign(chosen=columns.numbers("response"))


def _ranked(table: pd.DataFrame, ranks: np.ndarray) -> pd.DataFrame:
    return table.assign(rank=ranks, chosen=np.where(np.isnan(ranks), np.nan, ranks == 1))


def _from_blocks(table: pd.DataFrame, columns: Roles, key: pd.DataFrame) -> pd.DataFrame:
    """The response is the chosen statement's position from 1, or its name."""
    require_columns(table, [columns.names["response"]])
    refuse_taken(table.drop(columns=columns.names["response"]), ["rank", "chosen"])
    blocks, picks = (as_text(table[columns.names[role]]).to_numpy() for role in ("block", "response"))
    _match(pd.Series(blocks), key["block"], "block")
    found = pd.DataFrame({"block": blocks, "row": np.arange(len(table))}).merge(key, on="block")
    row = found["row"].to_numpy()
    options = [picks[row] == found[name].astype(str).to_numpy() for name in ("position", "item")]
    chosen = max(options, key=np.sum)
    if (is_bad := pd.notna(picks) & (np.bincount(row, chosen) == 0)).any():
        raise DataError(
            f"{columns['response']} must be the chosen statement's name or its position from 1, but is "
            f"{list_some(pd.unique(picks[is_bad]))} in {name_rows(table.index, is_bad)}."
        )
    rows = table.iloc[row].assign(**{name: found[name].to_numpy() for name in key.columns})
    return rows.assign(chosen=np.where(pd.isna(picks)[row], np.nan, chosen))


def _from_people(table: pd.DataFrame, key: pd.DataFrame) -> pd.DataFrame:
    """A column holds a statement's rank, or is named for two statements and is 1 if the first won."""
    table = table.rename(columns=str)
    has_ranks = key["item"].isin(table.columns).any()
    ranks, used = np.ones((len(table), len(key))), []
    if has_ranks:
        _match(pd.Series(table.columns.intersection(key["item"])), key["item"], "item")
        if key["item"].duplicated().any():
            raise DataError("a statement stands in several blocks, so one column cannot hold its rank.")
        used = key["item"].tolist()
        ranks = np.column_stack([Roles(table, {"rank": name}).numbers("rank") for name in used])
    for _, block in () if has_ranks else key.groupby("block", sort=False):
        for (i, first), (k, second) in combinations(block["item"].items(), 2):
            name, first_won = _comparison(table, first, second)
            ranks[:, i], ranks[:, k] = ranks[:, i] + 1 - first_won, ranks[:, k] + first_won
            used.append(name)
    row, place = np.divmod(np.arange(ranks.size), len(key))
    rows = (
        table.drop(columns=used)
        .iloc[row]
        .assign(**{name: key[name].to_numpy()[place] for name in key.columns})
    )
    rows = _ranked(rows, ranks.ravel())
    if (is_tied := rows.assign(row=row).duplicated(["row", "block", "rank"]) & rows["rank"].notna()).any():
        first = rows[is_tied].iloc[0]
        raise DataError(
            f"participant {first['participant']}'s answers to block {first['block']} are tied or "
            "circular, so they are no ranking. Correct them, or make them missing."
        )
    return rows


def _comparison(table: pd.DataFrame, first: str, second: str) -> tuple[str, np.ndarray]:
    for a, b in ((first, second), (second, first)):
        for name in (f"{a}{joint}{b}" for joint in ("", "_", ".", "-")):
            if name in table.columns:
                won = Roles(table, {"response": name}).numbers("response")
                if (is_bad := ~np.isin(won, (0, 1)) & ~np.isnan(won)).any():
                    raise DataError(
                        f"'{name}' must be 1 or 0, but is not in {name_rows(table.index, is_bad)}."
                    )
                return name, won if a == first else 1 - won
    raise DataError(
        f"the key names items {first} and {second}, but the data have no column '{first}{second}' that "
        "compares them. If the data have a row for each block or statement, name block= or item=."
    )
