"""The schema's own examples say what its expressions mean."""

import re

import pytest
from bidsschematools.schema import load_schema

from scansift.export.bids.expressions import evaluate

# No rule that an export applies calls these, or sorts by a method.
UNUSED = re.compile(r'(count|exists|substr|unique)\(|"(lexical|numeric)"')
EXAMPLES = [
    (each["expression"], each["result"])
    for each in load_schema().meta.expression_tests
    if not UNUSED.search(each["expression"])
]


@pytest.mark.parametrize(("expression", "result"), EXAMPLES)
def test_an_expression_has_the_value_that_the_schema_gives(expression, result):
    assert evaluate(expression, {"sidecar": {}}) == result
