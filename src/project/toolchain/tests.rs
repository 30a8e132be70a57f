//! What is proposed for projects of each kind.

use super::Toolchain;
use crate::files;

const TESTED: &str = r#"{"scripts": {"test": "jest"}}"#;

/// Describes, one to a line, what is recognised in each project.
fn proposals(projects: &[&[(&str, &str)]]) -> String {
    let describe = |project: &&[(&str, &str)]| {
        let top = tempfile::tempdir().unwrap();
        for (file, text) in *project {
            files::write(&top.path().join(file), text).unwrap();
        }
        let mut git = std::process::Command::new("git");
        assert!(
            git.args(["init", "-q"])
                .arg(top.path())
                .status()
                .unwrap()
                .success()
        );
        let Some(found) = Toolchain::recognise(top.path()).unwrap() else {
            return "none".to_owned();
        };
        let verify = found.verify.unwrap_or_default();
        assert!(verify.starts_with(&found.test.unwrap_or_default()));
        format!(
            "{}: [{verify}] after [{}]",
            found.name,
            found.setup.unwrap_or_default()
        )
    };
    projects.iter().map(describe).collect::<Vec<_>>().join("\n")
}

#[test]
fn each_ecosystem_gets_its_own_commands() {
    let uv_workspace = "[tool.uv.workspace]\nmembers = ['libs/*']";
    insta::assert_snapshot!(proposals(&[
        &[("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "[package]"), ("package.json", "{}")],
        &[("go.mod", "module a"), ("package.json", TESTED)],
        &[("go.work", "use (\n./a // first\n\"./b c\"\n)"), ("a/go.mod", ""), ("a/a_test.go", ""),
            ("d/go.mod", ""), ("d/d_test.go", "")],
        &[("package.json", r#"{"workspaces": ["a"]}"#), ("a/package.json", TESTED)],
        &[("package.json", "{}"), ("pnpm-workspace.yaml", "packages: ['libs/*']"),
            ("pnpm-lock.yaml", ""), ("libs/a/package.json", TESTED)],
        &[("package.json", TESTED), ("bun.lock", "")],
        &[("pyproject.toml", "[project]\n[dependency-groups]\ntests = ['pytest']"), ("uv.lock", "")],
        &[("pyproject.toml", uv_workspace), ("libs/a/test_a.py", ""),
            ("libs/a/pyproject.toml", "[project]\n[dependency-groups]\ndev = ['pytest']")],
        &[("pyproject.toml", "[tool.poetry.group.test]\noptional = true\ndependencies.pytest = '*'")],
        &[("pyproject.toml", "[project.optional-dependencies]\ndev = []\ntest = []")],
        &[("requirements.txt", ""), ("requirements-dev.txt", "")],
        &[("setup.py", ""), ("tests/requirements.txt", ""), ("pytest.ini", "addopts = --cov=a")],
        &[("pyproject.toml", "[tool.ruff]")],
    ]), @r#"
    Cargo: [cargo test --workspace] after [cargo fetch]
    Go and npm: [go test ./... && npm test] after [go mod download && npm install --no-save --no-audit]
    Go: [go test ./a/... './b c/...' && (cd d && GOWORK=off go test ./...)] after [go mod download && (cd d && GOWORK=off go mod download)]
    npm: [npm test --workspaces --if-present] after [npm install --no-save --no-audit]
    pnpm: [pnpm -r test] after [pnpm install --frozen-lockfile]
    Bun: [bun run test] after [bun install --frozen-lockfile]
    uv: [uv run --no-sync pytest] after [uv sync --frozen --group tests]
    uv: [uv run --no-sync pytest] after [uv sync --all-packages]
    Poetry: [poetry run pytest] after [poetry install --no-interaction --with test]
    pip: [python3 -m pytest] after [python3 -m pip install -q -e '.[test]' pytest]
    pip: [python3 -m pytest] after [python3 -m pip install -q -r requirements.txt -r requirements-dev.txt pytest]
    pip: [python3 -m pytest] after [python3 -m pip install -q -e . -r tests/requirements.txt pytest pytest-cov]
    none
    "#);
}

#[test]
fn only_the_products_own_packages_are_found_in_subfolders() {
    insta::assert_snapshot!(proposals(&[
        &[("Cargo.toml", "[package]"), ("it's $(web)/package.json", TESTED)],
        &[("examples/a/package.json", TESTED), ("vendor/b/Cargo.toml", ""),
            (".gitignore", "mine"), ("mine/package.json", TESTED), ("site/package.json", "{}")],
    ]), @r#"
    Cargo and npm: [cargo test && (cd "it's "'$(web)' && npm test)] after [cargo fetch && (cd "it's "'$(web)' && npm install --no-save --no-audit)]
    none
    "#);
}

#[test]
fn only_scripts_that_check_are_run() {
    insta::assert_snapshot!(proposals(&[
        &[("package.json", r#"{"scripts": {"test": "jest", "lint": "eslint .",
            "typecheck": "tsc", "lint:fix": "eslint --fix", "deploy": "x"}}"#)],
        &[("package.json", r#"{"scripts": {"test": "npm run typecheck && jest",
            "typecheck": "tsc", "lint": "run-s lint:*", "lint:js": "eslint --fix"}}"#)],
        &[("package.json", r#"{"scripts": {"test": "jest --watch", "test:ci": "jest"}}"#)],
    ]), @r#"
    npm: [npm test && npm run lint && npm run typecheck] after [npm install --no-save --no-audit]
    npm: [npm test] after [npm install --no-save --no-audit]
    npm: [npm run test:ci] after [npm install --no-save --no-audit]
    "#);
}

#[test]
fn targets_are_taken_if_they_only_check_and_work_on_a_clean_checkout() {
    insta::assert_snapshot!(proposals(&[
        &[("Makefile", "test:\n\tsh suite.sh\nlint: ## Lint\n\tshellcheck *\ncheck: lint test\n")],
        &[("Makefile", "test:\n\tsh test/all\nlint: tidy\ntidy:\n\tblack .\n"), ("test/all", "")],
        &[("Makefile", "GO := go\ntest:\n\t$(GO) test -race ./...\n"), ("go.mod", "")],
        &[("Makefile", "test:\n\tdocker compose run test\nvet:\n\tgo vet\n"), ("go.mod", "")],
        &[("Makefile", "test:\n\tpytest\n"), ("pyproject.toml", "[project] # pytest"), ("uv.lock", "")],
        &[("Makefile", "test := 1\ndeploy:\n\tscp a b\n")],
        &[("justfile", "test *args:\n  bats\nlint file:\n  x\ncheck:\n  cargo fmt --check\n")],
    ]), @r#"
    Make: [make test && make lint] after []
    Make: [make -B test] after []
    Make and Go: [make test] after [go mod download]
    Make and Go: [go test ./... && make vet] after [go mod download]
    uv: [uv run --no-sync pytest] after [uv sync --frozen]
    none
    just: [just test && just check] after []
    "#);
}
