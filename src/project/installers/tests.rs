use std::path::Path;

use super::{Inputs, Sources, inputs_of};

const PLAIN: &str = "[project]\nname = 'shop'\n[build-system]\nrequires = ['setuptools>=61']\n";

fn inputs(setup: &str, files: &[(&str, &str)]) -> Option<Inputs> {
    let paths: Vec<&Path> = files.iter().map(|(path, _)| Path::new(path)).collect();
    let read = |wanted: &Path| {
        let found = files.iter().find(|(path, _)| Path::new(path) == wanted);
        Ok(found.map_or("", |(_, text)| text).to_owned())
    };
    let sources = Sources {
        paths: &paths,
        read: &read,
    };
    inputs_of(setup, &sources).unwrap()
}

#[test]
fn of_a_module_with_the_version_only_that_line_is_read() {
    let manifest = PLAIN.replace("name = 'shop'", "name = 'shop'\ndynamic = ['version']");
    let module = "__version__ = '1.0'\n\ndef cut(n):\n    return n\n";
    let files = [("pyproject.toml", &*manifest), ("shop/__init__.py", module)];
    let read = inputs("pip install -e .", &files).unwrap();
    assert_eq!(read.lines, ["__version__ = '1.0'"]);
    assert!(!read.files.contains(Path::new("shop/__init__.py")));
}

#[test]
fn known_installers_read_their_lists_and_no_source() {
    let files = [
        (
            "web/package.json",
            r#"{"scripts": {"prepare": "husky || true"}}"#,
        ),
        ("web/index.js", ""),
        ("pyproject.toml", PLAIN),
        (
            "deps/dev.txt",
            "-r base.txt\npytest>=8 ; os_name == 'posix'",
        ),
        ("deps/base.txt", "# pinned\nsix==1.16"),
        ("shop/cart.py", ""),
    ];
    let setup = "(cd web && npm ci) && cargo fetch && uv sync --extra test && \
                 python3 -m pip install -q -e '.[test]' -r deps/dev.txt 'pytest>=8'";
    let read = inputs(setup, &files).unwrap().files;
    let expected = [
        "deps/base.txt",
        "deps/dev.txt",
        "pyproject.toml",
        "web/package.json",
    ];
    assert_eq!(Vec::from_iter(read), expected.map(Path::new));
}

#[test]
fn a_setup_that_may_read_the_source_is_not_known() {
    let cases = [
        ("make", "a", ""),
        ("npm ci && npm run build", "a", ""),
        ("npm ci; make", "a", ""),
        ("npm install -g .", "a", ""),
        ("yarn build", "a", ""),
        ("./npm install", "a", ""),
        ("cd .. && npm ci", "a", ""),
        (
            "npm ci",
            "a/package.json",
            r#"{"scripts": {"prepare": "husky && tsc"}}"#,
        ),
        (
            "yarn",
            "package.json",
            r#"{"dependencies": {"a": "file:a"}}"#,
        ),
        ("npm ci", "binding.gyp", ""),
        ("npm ci", "db/schema.prisma", ""),
        ("pip install .", "pyproject.toml", PLAIN),
        ("pip install -e .", "setup.py", ""),
        ("pip install -r list", "list", "./lib"),
        ("pip install -r list", "list", "-r list"),
        ("uv sync --no-editable", "pyproject.toml", PLAIN),
        (
            "uv sync",
            "pyproject.toml",
            "build-system.requires = ['maturin']",
        ),
        ("uv sync", "pyproject.toml", "tool.uv.sources.a.path = 'a'"),
        (
            "poetry install",
            "pyproject.toml",
            "tool.poetry.build = 'b.py'",
        ),
    ];
    for (setup, path, text) in cases {
        assert!(inputs(setup, &[(path, text)]).is_none(), "{setup} {text}");
    }
}
