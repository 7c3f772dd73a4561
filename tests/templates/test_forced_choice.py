from itertools import combinations

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import special, stats

import lmmformula as lmm
from lmmformula.templates import forced_choice
from tests.templates.triplet_estimators import by_gibbs_sampling, by_least_squares

QUICK = {"seed": 1, "chains": 2, "draws": 500, "cores": 1, "progress": False}
KEY = ["block", "item", "trait", "keying"]


@pytest.fixture(scope="module")
def pairs():
    return forced_choice.simulate(seed=2, participants=80, blocks=12)


@pytest.fixture(scope="module")
def triplets():
    return forced_choice.simulate(seed=2, participants=150, blocks=9, size=3)


@pytest.fixture(scope="module")
def diffusion(pairs):
    return forced_choice(pairs, variant="diffusion", **QUICK)


def assert_recovers(fit, table):
    derived = forced_choice.derived(fit)
    loadings, correlations = derived["loadings"], derived["trait correlations"]
    truth = table.groupby("item", sort=False).true_loading.first().to_numpy()
    assert fit.convergence.converged
    assert (np.abs(loadings.estimate - truth) / loadings.est_error).max() < 4
    assert (np.abs(correlations.estimate - 0.3) / correlations.est_error).max() < 3.5
    scores, truth = (
        lmm.trait_scores(fit),
        table.groupby(["participant", "trait"]).true_score.first().unstack(),
    )
    z = (scores["estimate"] - truth.to_numpy()).to_numpy() / scores["est_error"].to_numpy()
    assert np.sqrt(np.mean(z**2)) == pytest.approx(1, abs=4 / np.sqrt(2 * len(z)))
    assert scores["est_error"].to_numpy().mean() < 0.7


def test_ranked_triplets_recover_loadings_traits_and_their_signs(triplets):
    assert_recovers(forced_choice(triplets, **QUICK), triplets)


def test_the_diffusion_model_recovers_them(diffusion, pairs):
    assert_recovers(diffusion, pairs)
    assert len(forced_choice.figures(diffusion)["loadings and scores"].axes) == 2
    pyplot.close("all")


def utilities(table):
    return (table.true_loading * table.true_score).to_numpy().reshape(-1, table.block.eq(1).sum() // 150)


@pytest.mark.parametrize(
    ("variant", "noise", "size"), [("nominal", "gumbel", 3), ("thurstonian", "normal", 2)]
)
def test_one_choice_a_block_recovers_them(variant, noise, size):
    table = forced_choice.simulate(seed=3, participants=150, blocks=15, size=size)
    table = table.drop(columns="rank", errors="ignore").assign(true_loading=np.sign(table.true_loading) * 1.2)
    drawn = getattr(np.random.default_rng(3), noise)(utilities(table))
    table = table.assign(response=(drawn == drawn.max(axis=1, keepdims=True)).ravel())
    assert_recovers(forced_choice(table, variant=variant, **QUICK), table)


@pytest.mark.slow
def test_the_lba_model_recovers_them():
    table, rng = forced_choice.simulate(seed=3, participants=150, blocks=12, size=3), np.random.default_rng(3)
    drifts = special.softmax(utilities(table), axis=1)
    rates = stats.truncnorm.rvs(-drifts / 0.2, np.inf, drifts, 0.2, random_state=rng)
    gap = (rng.lognormal(0, 0.2, (150, 1)) / rng.lognormal(0, 0.2, 12)).reshape(-1, 1)
    times = gap * (1 + 0.6 * rng.random(rates.shape)) / rates
    rt = times.min(axis=1) + 0.6
    won = times == times.min(axis=1, keepdims=True)
    table = table.drop(columns="rank").assign(response=won.ravel(), rt=np.repeat(rt, 3))
    assert_recovers(forced_choice(table, variant="lba", **QUICK), table)


def test_mssrt_is_the_mean_of_signed_standardised_times(diffusion, pairs):
    times = pairs.pivot_table("rt", "participant", "block")
    z = (times - times.mean()) / times.std()
    own = pairs[(pairs.participant == 5) & (pairs.trait == "t2")]
    signed = [
        z.loc[5, x.block] * (1 if (x.response == 1) == (x.keying == 1) else -1) for x in own.itertuples()
    ]
    assert lmm.mssrt(diffusion).loc["5", "t2"] == pytest.approx(np.mean(signed))


def test_mssrt_needs_no_timed_model(diffusion, pairs):
    untimed = forced_choice(pairs, **QUICK | {"draws": 100})
    pd.testing.assert_frame_equal(lmm.mssrt(untimed), lmm.mssrt(diffusion))


def answers(data, column, **options):
    table = forced_choice.recipe(data, **options).table.astype({"item": str})
    return table.sort_values(["participant", "item"])[column].to_numpy(float)


def as_comparisons(triplets):
    ranks = triplets.pivot(index="participant", columns="item", values="rank")
    blocks = triplets.groupby("block")["item"].unique()
    return pd.DataFrame({a + b: (ranks[a] < ranks[b]) * 1 for x in blocks for a, b in combinations(x, 2)})


def test_every_layout_gives_the_same_answers(triplets, pairs):
    key, expected = triplets[KEY].drop_duplicates(), answers(triplets, "rank")
    ranks = triplets.pivot(index="participant", columns="item", values="rank").reset_index()
    for data in (ranks, as_comparisons(triplets), triplets[["participant", "item", "rank"]][::-1]):
        np.testing.assert_array_equal(answers(data, "rank", key=key), expected)
    key, chosen = pairs[KEY].drop_duplicates(), pairs[pairs.response == 1]
    for response in (chosen["item"], 1 + chosen.index % 2):
        data = chosen[["participant", "block"]].assign(response=response)
        np.testing.assert_array_equal(answers(data, "chosen", key=key), answers(pairs, "chosen"))


def test_statements_that_share_blocks_share_one_reference():
    key = pd.DataFrame({"block": [1, 1, 2, 2, 3, 3], "item": list("abbcde"), "trait": list("xyyxxy")})
    data = pd.DataFrame({"participant": 1, "block": [1, 2, 3], "response": 1})
    table = forced_choice.recipe(data, key=key.assign(keying=[1, 1, 1, -1, 1, 1])).table
    assert table.statement.tolist() == ["first", "_b", "_b", "_c", "first", "_e"]


def test_bad_keys_and_answers_are_named(triplets):
    key, wide = triplets[KEY].drop_duplicates(), as_comparisons(triplets)
    circle = wide.copy()
    circle.loc[4, ["i1i2", "i2i3", "i1i3"]] = [1, 1, 0]
    for data, given, message in [
        (triplets, key.replace("i5", "i55"), "the key names item i55"),
        (wide, key.replace("i5", "i55"), "items i4 and i55"),
        (triplets, key.assign(keying=key.keying.mask(key["item"] == "i2", 0)), "item i2 a keying"),
        (circle, key, "participant 4's answers to block 1"),
        (pd.concat([triplets, triplets[:3]]), key, "participant 1 answered block 1 more than once"),
        (wide, None, "give key="),
    ]:
        with pytest.raises(lmm.DataError, match=message):
            forced_choice.recipe(data, key=given)
    with pytest.warns(lmm.AnalysisWarning, match="no answers from participant 3. "):
        forced_choice.recipe(wide.mask(wide.index.to_series() == 3, axis=0), key=key)


@pytest.fixture
def big_five(shared):
    """Kupffer, Frick and Wetzel's data, as the template's arguments."""
    names = {"triplet": "block", "trait_letter": "trait", "pos_neg": "keying"}
    key = lmm.read(shared("data/fetched/kupffer2024_items.csv")).rename(columns=names)
    return {"data": shared("data/fetched/kupffer2024_triplets.csv"), "key": key, "participant": "ID"}


@pytest.fixture
def published(shared):
    table = lmm.read(shared("data/fetched/kupffer2024_mplus_estimates.csv"))
    table = table.assign(trait=table.lhs.str[1].str.lower())
    pairs = table[(table.kind == "WITH") & table.rhs.str.isalpha()]
    return table[table.kind == "BY"], pairs


def as_arrays(big_five):
    """The template's own reading of the answers, for `triplet_estimators`."""
    table, key = forced_choice.recipe(**big_five).table, big_five["key"]
    ranks = table.pivot(index="participant", columns="item", values="rank")[key["item"]].to_numpy()
    return ranks.reshape(len(ranks), -1, 3), key.trait_number.to_numpy() - 1, key.keying.to_numpy()


@pytest.mark.filterwarnings("ignore:There are no answers")
def test_least_squares_on_our_reading_of_the_big_five_triplets_gives_their_authors_correlations(
    big_five, published
):
    # We leave out a block with one comparison answered, which Mplus keeps. That is far below an error.
    gaps = by_least_squares(*as_arrays(big_five)) - published[1].estimate
    assert (gaps.abs() < published[1].se / 4).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:There are no answers")
def test_the_big_five_triplets_agree_with_their_authors_and_with_a_gibbs_sampler(big_five, published):
    fit, (by, pairs) = forced_choice(**big_five, seed=1), published
    derived = forced_choice.derived(fit)
    # A comparison loads on its first statement's trait, and with the opposite sign on its second's.
    is_first = by.rhs.str[:3].map(big_five["key"].set_index("item").trait) == by.trait
    loadings = by.estimate.where(is_first, -by.estimate).groupby(
        by.rhs.str[:3].where(is_first, by.rhs.str[3:])
    )
    assert fit.convergence.converged
    assert derived["loadings"].estimate.droplevel("trait").corr(loadings.mean()) > 0.9
    found = derived["trait correlations"]
    place = {frozenset(name.split(" with ")): k for k, name in enumerate(found.estimate.index)}
    ours = found.draws[:, [place[frozenset({x.trait, x.rhs[1].lower()})] for x in pairs.itertuples()]]
    is_clear = (pairs.estimate.abs() > 3 * pairs.se).to_numpy()
    assert (np.sign(ours.mean(axis=0)) == np.sign(pairs.estimate.to_numpy()))[is_clear].all()
    # The model misfits these data, so least squares and the likelihood differ by more than their errors.
    # The sizes are therefore held to another sampler of the same posterior.
    for mine, other in zip(ours.T, by_gibbs_sampling(*as_arrays(big_five), sweeps=40_000).T, strict=True):
        error = np.hypot(az.mcse(mine.reshape(4, -1)), az.mcse(other.reshape(1, -1)))
        assert abs(mine.mean() - other.mean()) < 4 * error


def test_the_answers_overrule_a_wrong_key_and_the_item_is_named():
    data = lmm.templates.forced_choice.simulate(seed=2, participants=150, blocks=9, size=3)
    item = data["item"].iloc[data["true_loading"].abs().argmax()]
    data.loc[data["item"] == item, "keying"] *= -1
    with pytest.warns(lmm.AnalysisWarning, match=f"keying of item {item}\\. "):
        fit = lmm.templates.forced_choice(data, chains=2, draws=300, seed=1, progress=False)
    found = lmm.templates.forced_choice.derived(fit)["loadings"].to_frame().droplevel("trait").loc[item]
    assert abs(found.estimate - data["true_loading"][data["item"] == item].iloc[0]) < 3 * found.est_error
