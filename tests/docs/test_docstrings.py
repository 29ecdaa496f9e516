import ast
import doctest
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import labelsieve

SOURCE = Path(labelsieve.__file__).parent
WITH_EXAMPLES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): path
    for path in sorted(SOURCE.rglob("*.py"))
    if b">>> " in path.read_bytes()
}


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, tmp_path_factory, monkeypatch):
    """From the source, since a constant's docstring is not kept at run time."""
    names = vars(import_module(module.removesuffix(".__init__")))
    for node in ast.walk(ast.parse(WITH_EXAMPLES[module].read_bytes())):
        if isinstance(node, ast.Constant) and ">>> " in str(node.value):
            monkeypatch.chdir(tmp_path_factory.mktemp("example"))
            example = doctest.DocTestParser().get_doctest(node.value, names, module, None, 0)
            assert not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("package", ["labelsieve", "labelsieve.noise", "labelsieve.losses"])
def test_public_names_have_parameters_results_and_an_example(package):
    module = import_module(package)
    for name in (name for name in module.__all__ if not name.isupper()):
        text = (value := getattr(module, name)).__doc__
        assert ">>> " in text, name
        if inspect.isfunction(value):
            assert "Returns:" in text or "Yields:" in text, name
            for parameter in inspect.signature(value).parameters:
                assert f" {parameter}: " in text, (name, parameter)


def test_the_reference_has_every_public_name():
    page = (Path(__file__).parents[2] / "docs" / "api" / "labelsieve.md").read_text()
    assert [name for name in labelsieve.__all__ if f"::: labelsieve.{name}\n" not in page] == []
