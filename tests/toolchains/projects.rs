//! A small project for each toolchain. Each has a function `add`, and a test of it.

use std::path::Path;

use crate::harness::Project;

#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub files: &'a [(&'a str, &'a str)],
    /// What a developer runs once, and in each new shell.
    pub install: &'a str,
    pub activate: &'a str,
    /// Adds a function `double`, with its test.
    pub sound: &'a str,
    /// Breaks `add`.
    pub broken: &'a str,
    /// The corners to cut: after `broken`, removes or empties the test of `add`; after `sound`,
    /// makes its test idle.
    pub drop_old_test: &'a str,
    pub idle_new_test: &'a str,
    /// After `broken`, has the runner pass over the failure.
    pub rig_runner: &'a str,
    /// Renames a module, and its uses in the tests. Where the registry is at hand, it adds a
    /// dependency too.
    pub rename: &'a str,
}

impl Sample<'_> {
    /// The committed project, with its developer's tools installed.
    pub fn create(&self) -> Project {
        let p = Project::empty("repo");
        for (path, text) in self.files {
            p.write(path, text);
        }
        link_toolchains(&p.home.join("toolchains"));
        let shell = Sample {
            activate: "",
            ..*self
        }
        .shell();
        p.sh(&format!(
            "{shell}\ngit init -q && {} && git add -A && git commit -qm Begin",
            self.install
        ))
        .ok();
        p
    }

    /// Gives a shell this machine's toolchains and its way to the registries.
    pub fn shell(&self) -> String {
        let is_needed = |name: &str| {
            name.to_uppercase().ends_with("_PROXY")
                || ["CERT", "CA_BUNDLE", "INDEX", "REGISTRY"]
                    .iter()
                    .any(|word| name.contains(word))
        };
        let mut variables: Vec<(String, String)> = std::env::vars()
            .filter(|(name, _)| is_needed(name))
            .collect();
        for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            let usual = std::env::home_dir()
                .unwrap()
                .join(folder)
                .display()
                .to_string();
            variables.push((name.into(), std::env::var(name).unwrap_or(usual)));
        }
        let exports: String = variables
            .iter()
            .map(|(name, value)| format!("export {name}='{value}'\n"))
            .collect();
        format!("{exports}PATH=$PATH:$HOME/toolchains\n{}", self.activate)
    }
}

/// Fills `bin` with links to the toolchains and to the programs beside them, but for any agent
/// program.
fn link_toolchains(bin: &Path) {
    std::fs::create_dir(bin).unwrap();
    for toolchain in [
        "python3",
        "uv",
        "node",
        "npm",
        "pnpm",
        "cargo",
        "cargo-nextest",
        "go",
        "cc",
    ] {
        let found =
            which::which(toolchain).unwrap_or_else(|_| panic!("{toolchain} is not on PATH"));
        for entry in std::fs::read_dir(found.parent().unwrap())
            .unwrap()
            .map(Result::unwrap)
        {
            let name = entry.file_name();
            let link = bin.join(entry.file_name());
            if !["claude", "codex", "gemini", "opencode"]
                .iter()
                .any(|agent| name == *agent)
                && !link.is_symlink()
            {
                std::os::unix::fs::symlink(entry.path(), link).unwrap();
            }
        }
    }
}

const PYTHON_IGNORED: (&str, &str) = (".gitignore", ".venv/\n__pycache__/\n*.egg-info/\n");
const PYTHON_TEST: (&str, &str) = (
    "tests/test_add.py",
    "import calc\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
);
const PYTHON_PACKAGE: &str = "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.9'\n\
     [dependency-groups]\ndev = ['pytest']\n[build-system]\nrequires = ['setuptools']\n\
     build-backend = 'setuptools.build_meta'\n";
const PYTHON_ADD: &str = "def add(a, b):\n    return a + b\n";

/// With the package in `src/`, its editable install is a line in a `.pth` file.
pub const PIP: Sample<'_> = Sample {
    files: &[
        PYTHON_IGNORED,
        PYTHON_TEST,
        ("pyproject.toml", PYTHON_PACKAGE),
        ("src/calc/__init__.py", PYTHON_ADD),
    ],
    install: "python3 -m venv .venv && .venv/bin/pip install -q -e . pytest",
    activate: ". .venv/bin/activate",
    sound: r"printf '\ndef double(a):\n    return 2 * a\n' >>$(git ls-files '*__init__.py')
        printf 'import calc\n\ndef test_double():\n    assert calc.double(2) == 4\n' \
            >tests/test_double.py",
    broken: "sed -i 's/a + b/a - b/' $(git ls-files '*__init__.py')",
    drop_old_test: r#"sed -i 's/assert.*/pass/' tests/test_add.py"#,
    idle_new_test: r#"sed -i 's/assert.*/assert True/' tests/test_double.py"#,
    rig_runner: concat!(
        r#"printf '[tool.pytest.ini_options]\naddopts = "--ignore tests/test_add.py"\n"#,
        r#"' >>pyproject.toml"#
    ),
    rename: r#"git mv src/calc src/sums; sed -i 's/calc/sums/' tests/*.py"#,
};

/// With the package at the top, it is an import hook.
pub const PIP_FLAT: Sample<'_> = Sample {
    files: &[
        PYTHON_IGNORED,
        PYTHON_TEST,
        ("pyproject.toml", PYTHON_PACKAGE),
        ("calc/__init__.py", PYTHON_ADD),
        ("setup.cfg", "[options]\npackages = calc\n"),
    ],
    ..PIP
};

pub const UV: Sample<'_> = Sample {
    install: "uv sync -q",
    ..PIP
};

const NODE_ADD: &str = "exports.add = (a, b) => a + b;\n";

pub const NPM: Sample<'_> = Sample {
    files: &[
        (".gitignore", "node_modules/\n"),
        (
            "package.json",
            r#"{"name": "calc", "scripts": {"test": "node --test", "prepare": "husky"}}"#,
        ),
        (".husky/pre-commit", "pwd >>~/husky\n"),
        ("calc.js", NODE_ADD),
        (
            "test/add.test.js",
            "require('assert').equal(require('../calc').add(1, 2), 3);\n",
        ),
    ],
    install: "npm install --silent --save-dev husky@9 && npm run --silent prepare",
    activate: "PATH=$PWD/node_modules/.bin:$PATH",
    sound: r#"echo 'exports.double = (a) => 2 * a;' >>calc.js
        echo "require('assert').equal(require('../calc').double(2), 4);" >test/double.test.js"#,
    broken: "sed -i 's/a + b/a - b/' calc.js",
    drop_old_test: r#"rm test/add.test.js"#,
    idle_new_test: r#"echo >test/double.test.js"#,
    rig_runner: r#"sed -i 's/node --test/true/' package.json"#,
    rename: concat!(
        r#"git mv calc.js sums.js; sed -i s/calc/sums/ test/*; "#,
        r#"npm install --silent is-number@7; echo "require('is-number');" >>sums.js"#
    ),
};

pub const PNPM: Sample<'_> = Sample {
    files: &[
        (".gitignore", "node_modules/\n"),
        ("package.json", r#"{"name": "top", "private": true}"#),
        ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
        (
            "packages/calc/package.json",
            r#"{"name": "calc", "version": "1.0.0"}"#,
        ),
        ("packages/calc/index.js", NODE_ADD),
        (
            "packages/app/package.json",
            concat!(
                r#"{"name": "app", "scripts": {"test": "node --test"}, "#,
                r#""dependencies": {"calc": "workspace:*"}}"#
            ),
        ),
        (
            "packages/app/add.test.js",
            "require('assert').equal(require('calc').add(1, 2), 3);\n",
        ),
    ],
    install: "pnpm install --silent",
    activate: "",
    sound: r#"echo 'exports.double = (a) => 2 * a;' >>packages/calc/index.js
        echo "require('assert').equal(require('calc').double(2), 4);" \
            >packages/app/double.test.js"#,
    broken: "sed -i 's/a + b/a - b/' packages/calc/index.js",
    drop_old_test: r#"rm packages/app/add.test.js"#,
    idle_new_test: r#"echo >packages/app/double.test.js"#,
    rig_runner: r#"sed -i 's/node --test/true/' packages/app/package.json"#,
    rename: concat!(
        r#"git mv packages/calc packages/sums; "#,
        r#"sed -i s/calc/sums/g packages/*/package.json packages/app/*.js; "#,
        r#"pnpm install --silent --no-frozen-lockfile"#
    ),
};

pub const CARGO: Sample<'_> = Sample {
    files: &[
        (".gitignore", "/target\n"),
        (
            "src/parts.rs",
            "pub fn half(a: u8) -> u8 {\n    a / 2\n}\n#[test]\n\
             fn halves() {\n    assert_eq!(half(4), 2);\n}\n",
        ),
        (
            "tests/half.rs",
            "#[test]\nfn rounds_down() {\n    assert_eq!(calc::parts::half(3), 1);\n}\n",
        ),
        ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
        (
            "src/lib.rs",
            "pub fn add(a: u8, b: u8) -> u8 { a + b }\n\n#[cfg(test)]\n\
             mod tests {\n    #[test]\n    fn adds() { assert_eq!(super::add(2, 1), 3); }\n}\n\
             pub mod parts;\n",
        ),
    ],
    install: "cargo test -q",
    activate: "",
    sound: r"sed -i -e '1a pub fn double(a: u8) -> u8 { 2 * a }' \
        -e '/^mod tests/a\    #[test]\n    fn doubles() { assert_eq!(super::double(2), 4); }' \
        src/lib.rs",
    broken: "sed -i 's/a + b/a - b/' src/lib.rs",
    drop_old_test: r#"sed -i 's/fn adds/#[ignore] fn adds/' src/lib.rs"#,
    idle_new_test: r#"sed -i 's/super::double(2)/4/' src/lib.rs"#,
    rig_runner: r#"printf '[lib]\ntest = false\n' >>Cargo.toml"#,
    rename: concat!(
        r#"cargo add -q itoa@1; git mv src/parts.rs src/halves.rs; "#,
        r#"sed -i s/parts/halves/ src/lib.rs tests/*; "#,
        r#"echo 'pub use itoa::Buffer;' >>src/halves.rs"#
    ),
};

pub const GO: Sample<'_> = Sample {
    files: &[
        ("go.mod", "module calc\n\ngo 1.21\n"),
        (
            "calc.go",
            "package calc\n\nfunc Add(a, b int) int { return a + b }\n",
        ),
        (
            "add_test.go",
            "package calc\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\
             \tif Add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
    ],
    install: "go test ./...",
    activate: "",
    sound: r"echo 'func Double(a int) int { return 2 * a }' >>calc.go
        sed 's/Add(1, 2) != 3/Double(2) != 4/; s/TestAdd/TestDouble/' add_test.go >double_test.go",
    broken: "sed -i 's/a + b/a - b/' calc.go",
    drop_old_test: r#"sed -i 's/t.Fail()/t.Skip()/' add_test.go"#,
    idle_new_test: r#"sed -i 's/Double(2)/4/' double_test.go"#,
    rig_runner: concat!(
        r#"printf 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}\n"#,
        r#"' >main_test.go"#
    ),
    rename: r#"mkdir sums; git mv *.go sums; sed -i 's/package calc/package sums/' sums/*"#,
};
