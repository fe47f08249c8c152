"""Generated JSON values and receipt bodies."""

from hypothesis import strategies as st

from counterfoil.schema.body import CONFIRMING, RESULTS, TESTIMONY

SAFE = 2**53 - 1
names = st.text(min_size=1, max_size=8)
digests = st.binary(min_size=32, max_size=32).map(lambda data: "sha256:" + data.hex())
scalars = st.none() | st.booleans() | st.integers(-SAFE, SAFE) | st.floats(-SAFE, SAFE) | st.text(max_size=8)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(st.text(max_size=4), values, max_size=3)
links = st.just({"id": "c", "seq": 0, "prev": None}) | st.fixed_dictionaries(
    {"id": names, "seq": st.integers(1, SAFE), "prev": digests}
)


@st.composite
def bodies(draw):
    stage = draw(st.sampled_from(list(RESULTS)))
    source = TESTIMONY if stage == "claimed" else draw(st.sampled_from([TESTIMONY, *CONFIRMING]))
    required = {
        "profile": st.just("counterfoil/1"),
        "claim": st.text(max_size=12),
        "task_id": names,
        "evidence_type": st.sampled_from(["statement", "file", "x_1"]),
        "proof_source": st.just(source),
        "target_reference": names | st.none() if source == TESTIMONY else names,
        "validation_result": st.sampled_from(RESULTS[stage]),
        "timestamp": st.datetimes().map(lambda moment: moment.isoformat() + "Z"),
        "issuer": names,
        "transition": st.fixed_dictionaries(
            {"run_id": names, "to": st.just(stage)}, optional={"from": st.sampled_from(list(RESULTS)), "prior": digests}
        ),
    }
    optional = {
        "agent_id": names,
        "task_hash": digests,
        "idempotency_key": names,
        "effect": st.fixed_dictionaries({"action": names, "params": objects}),
        "reason": st.text(max_size=8),
        "evidence_digest": digests,
        "refs": st.dictionaries(st.text(max_size=4), st.text(max_size=4), max_size=2),
        "chain": links,
        "extensions": objects,
    }
    return draw(st.fixed_dictionaries(required, optional=optional))
