import pytest

from jupyter_wes.editing.checking.runners import command_for


@pytest.mark.parametrize(
    ("known", "file", "command"),
    [
        ([], "tests/test_a.py", "pytest tests/test_a.py"),
        ([".venv/bin/pytest"], "my tests/test_$a.py", ".venv/bin/pytest 'my tests/test_$a.py'"),
        (["cd api && python -m unittest"], "api/test_a.py", "cd api && python -m unittest test_a.py"),
        (["cd api && pytest"], "web/test_a.py", ""),
        (["python tests/runtests.py"], "tests/forms/test_a.py", "python tests/runtests.py forms.test_a"),
        (["python manage.py test"], "shop/tests.py", "python manage.py test shop.tests"),
        (["pytest", "npm test"], "a.test.ts", "npm test -- a.test.ts"),
        (["npx vitest run"], "a.test.ts", "npx vitest run a.test.ts"),
        (["mvn test"], "src/test/ATest.java", "mvn test -Dtest=ATest"),
        (["gradle test"], "src/test/ATest.java", "gradle test --tests ATest"),
        (["make test"], "tests/test_a.py", ""),
    ],
)
def test_the_command_is_the_projects_own(known, file, command):
    assert command_for([file], known) == command
