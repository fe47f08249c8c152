"""The published schemas are whole in themselves, so a validator never fetches anything."""

import json

from referencing import Registry, Resource

from counterfoil.schema.published import SCHEMAS, read_schema


def references(value):
    if isinstance(value, dict):
        yield from (value[name] for name in ("$ref", "$dynamicRef") if name in value)
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from references(member)


def test_every_reference_resolves_within_its_own_file():
    count = 0
    for name in SCHEMAS:
        if name.endswith(".json"):
            schema = json.loads(read_schema(name))
            resolver = Registry().resolver_with_root(Resource.from_contents(schema))  # it can retrieve nothing
            count += len([resolver.lookup(reference) for reference in references(schema)])
    assert count
