"""`help()` of each public name stands alone."""

import doctest
import inspect
import re
import warnings

import matplotlib.pyplot as plt
import pytest

import pyfastsub as fs

every_name = pytest.mark.parametrize("name", fs.__all__)


@every_name
def test_its_example_runs(name):
    plt.switch_backend("Agg")
    names = {public: getattr(fs, public) for public in fs.__all__}
    example = doctest.DocTestParser().get_doctest(getattr(fs, name).__doc__, names, name, None, 0)
    with warnings.catch_warnings():
        failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert (failed, attempted > 0) == (0, True)


@every_name
def test_it_has_an_entry_for_every_parameter_and_attribute(name):
    item = getattr(fs, name)
    wanted = {attribute for attribute in dir(item) if re.fullmatch("[a-z].*_", attribute)}
    if not (isinstance(item, type) and issubclass(item, Warning)):
        wanted |= set(inspect.signature(item).parameters)
    entries = re.findall(r"(?m)^\**(\w+(?:, \w+)*)(?: : .*)?$", inspect.cleandoc(item.__doc__))
    assert wanted <= {word for entry in entries for word in entry.split(", ")}


@every_name
def test_at_most_two_of_our_classes_stand_above_it(name):
    above = getattr(getattr(fs, name), "__mro__", ())[1:]
    assert sum(kind.__module__.startswith("pyfastsub") for kind in above) <= 2
