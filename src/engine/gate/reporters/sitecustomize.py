"""Has unittest report each test to git tron, with no change to the command that runs it.

Python imports this file as it starts, since git tron puts its folder on PYTHONPATH. The report is
a file in Jest's JSON format, in the folder that TRON_REPORTS names.
"""

import os
import sys

# Set while a suite runs. A suite that one of its tests starts is not the project's own.
RUNNING = "TRON_SUITE_IS_RUNNING"


def describe(test: object, status: str, message: str = "") -> dict:
    """The entry of the report for one test."""
    test = getattr(test, "test_case", test)  # A subtest stands for its test.
    name = test.id()
    if type(test).__name__ in ("_FailedTest", "ModuleImportFailure"):
        return {"name": name.partition("_FailedTest.")[2] or name, "status": "failed", "assertionResults": []}
    module = sys.modules.get(type(test).__module__)
    path = getattr(module, "__file__", None) or ""
    is_from_the_library = type(test).__module__.split(".")[0] in ("unittest", "doctest")
    result = {
        "fullName": name,
        "title": name.rpartition(".")[2],
        "status": status,
        "failureMessages": message.strip().splitlines()[-4:],
    }
    return {"name": "" if is_from_the_library else os.path.abspath(path), "assertionResults": [result]}


def write_report(started: list, result: object) -> None:
    import json
    import tempfile

    entries = {test.id(): describe(test, "passed") for test in started}
    outcomes = [(test, "skipped", "") for test, _ in result.skipped + result.expectedFailures]
    outcomes += [(test, "failed", "unexpected success") for test in result.unexpectedSuccesses]
    outcomes += [(test, "failed", text) for test, text in result.failures + result.errors]
    for test, status, message in outcomes:
        if isinstance(getattr(test, "_exception", None), AttributeError):
            # The command names a test that is not there, which is no result of any test.
            entries.pop(test.id(), None)
            continue
        is_subtest = hasattr(test, "test_case")
        if not (is_subtest and status == "skipped"):
            entries[getattr(test, "test_case", test).id()] = describe(test, status, message)
    handle, _ = tempfile.mkstemp(".json", "unittest-", REPORTS)
    with os.fdopen(handle, "w") as report:
        json.dump({"testResults": list(entries.values())}, report)


def only(titles: list, suite: object) -> object:
    """The tests of `suite` that have one of `titles`, and the stand-ins for modules that did not load."""
    import unittest

    if not isinstance(suite, unittest.TestSuite):
        is_wanted = suite.id().rpartition(".")[2] in titles or type(suite).__name__ == "_FailedTest"
        return suite if is_wanted else unittest.TestSuite()
    return unittest.TestSuite(only(titles, test) for test in suite)


def add_reporting(runner_class: type) -> None:
    """Wraps TextTestRunner.run, which unittest's own command and Django's both call."""
    plain_run = runner_class.run

    def run(runner: object, suite: object) -> object:
        if RUNNING in os.environ or "PYTEST_CURRENT_TEST" in os.environ:
            return plain_run(runner, suite)
        if os.environ.get("TRON_ONLY_TESTS"):
            suite = only(os.environ["TRON_ONLY_TESTS"].split(), suite)
        started = []
        make_plain_result = runner._makeResult

        def make_result() -> object:
            result = make_plain_result()
            start_test = result.startTest
            result.startTest = lambda test: (started.append(test), start_test(test))[1]
            return result

        runner._makeResult = make_result
        os.environ[RUNNING] = "1"
        try:
            result = plain_run(runner, suite)
        finally:
            os.environ.pop(RUNNING, None)
            del runner._makeResult
        try:
            write_report(started, result)
        except Exception as error:  # The run's own result must not depend on this file.
            sys.stderr.write("git tron could not list the tests: %r\n" % error)
        return result

    runner_class.run = run


class RunnerFinder:
    """Waits for unittest to be imported, so that other programs do not pay for importing it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: object) -> None:
            execute(module)
            add_reporting(module.TextTestRunner)

        spec.loader.exec_module = exec_module
        return spec


def import_hidden_sitecustomize() -> None:
    """This file hides any sitecustomize of the project's or the system's, so it runs that too."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        sys.modules["sitecustomize"] = ours
        if error.name != "sitecustomize":
            raise


REPORTS = os.environ.get("TRON_REPORTS")
if REPORTS:
    sys.meta_path.insert(0, RunnerFinder())
import_hidden_sitecustomize()
