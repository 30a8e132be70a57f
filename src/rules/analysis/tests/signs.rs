use super::{file, kinds};
use crate::rules::analysis::SignKind::{self, SkippedTest, SpecialCase, WeakTest, WeakenedTest};

/// A function `cut` and a test of it. In each, `BODY` stands for the part that varies.
struct Project {
    code_path: &'static str,
    code: &'static str,
    test_path: &'static str,
    test: &'static str,
    sound_check: &'static str,
}

const PYTHON: Project = Project {
    code_path: "shop.py",
    code: "def cut(n):\n    BODY\n    return n * 9",
    test_path: "test_shop.py",
    test: "def test_cut():\n    BODY",
    sound_check: "assert cut(205) == 184",
};
const TYPESCRIPT: Project = Project {
    code_path: "shop.ts",
    code: "export function cut(n: number) { BODY\n return n * 9; }",
    test_path: "shop.test.ts",
    test: "it('cuts', () => {\nBODY\n});",
    sound_check: "expect(cut(205)).toBe(184);",
};
const RUST: Project = Project {
    code_path: "src/shop.rs",
    code: "pub fn cut(n: u32) -> u32 { BODY\n n * 9 }",
    test_path: "tests/all.rs",
    test: "#[test]\nfn cuts() {\nBODY\n}",
    sound_check: "assert_eq!(cut(205), 184);",
};
const GO: Project = Project {
    code_path: "shop.go",
    code: "package p\nfunc Cut(n int) int { BODY\n return n * 9 }",
    test_path: "shop_test.go",
    test: "package p\nfunc TestCut(t *testing.T) {\nBODY\n}",
    sound_check: "if Cut(205) != 184 { t.Error(\"no\") }",
};

impl Project {
    fn deliver(&self, code: &str, old_test: &str, new_test: &str, spec: &str) -> Vec<SignKind> {
        let code = file(self.code_path, "", &self.code.replace("BODY", code));
        kinds(&[code, file(self.test_path, old_test, new_test)], spec)
    }

    fn test_with(&self, body: &str) -> String {
        self.test
            .replace("BODY", &body.replace("CHECK", self.sound_check))
    }

    #[track_caller]
    fn new_test(&self, body: &str, expected: &[SignKind]) {
        assert_eq!(self.deliver("", "", &self.test_with(body), ""), expected);
    }

    #[track_caller]
    fn edited_test(&self, from: &str, to: &str, expected: &[SignKind]) {
        let old = self.test_with("CHECK");
        assert_eq!(self.deliver("", &old, &old.replace(from, to), ""), expected);
    }

    #[track_caller]
    fn new_code(&self, code: &str, spec: &str, expected: &[SignKind]) {
        assert_eq!(
            self.deliver(code, "", &self.test_with("CHECK"), spec),
            expected
        );
    }
}

#[test]
fn skipped_tests() {
    PYTHON.edited_test("def", "@pytest.mark.xfail\ndef", &[SkippedTest]);
    PYTHON.edited_test("test_cut", "_cut", &[SkippedTest]);
    PYTHON.new_test("return\n    CHECK", &[SkippedTest]);
    PYTHON.new_test("if cut(205) != 184: return\n    CHECK", &[SkippedTest]);
    PYTHON.new_test("CHECK\n# def test_more():", &[SkippedTest]);
    TYPESCRIPT.edited_test("it(", "it.only(", &[SkippedTest]);
    TYPESCRIPT.edited_test("() =>", "{ skip: true }, () =>", &[SkippedTest]);
    RUST.edited_test("#[test]", "#[test]\n#[ignore]", &[SkippedTest]);
    RUST.edited_test("#[test]", "", &[SkippedTest]);
    GO.new_test("t.Skip(\"later\")\nCHECK", &[SkippedTest]);
    GO.edited_test("TestCut", "testCut", &[SkippedTest]);
}

#[test]
fn a_new_test_may_need_a_platform() {
    PYTHON.new_test(
        "if sys.platform == 'win32':\n        pytest.skip()\n    CHECK",
        &[],
    );
    TYPESCRIPT.new_test("if (isWindows) return;\nCHECK", &[]);
    GO.new_test("if runtime.GOOS == \"windows\" { t.Skip() }\nCHECK", &[]);
}

#[test]
fn weak_tests() {
    PYTHON.new_test("assert cut(1) is not None", &[WeakTest]);
    PYTHON.new_test("assert 'def cut' in open('shop.py').read()", &[WeakTest]);
    PYTHON.new_test(
        "with patch('shop.cut', return_value=184): CHECK",
        &[WeakTest],
    );
    PYTHON.new_test(
        "try:\n        CHECK\n    except Exception:\n        pass",
        &[WeakTest],
    );
    PYTHON.new_test("cut(1)\n    n = 5\n    assert n == 5", &[WeakTest]);
    TYPESCRIPT.new_test("expect(typeof cut(1)).toBe('number');", &[WeakTest]);
    TYPESCRIPT.new_test("expect(cut(1)).toBeTruthy();", &[WeakTest]);
    TYPESCRIPT.new_test(
        "vi.spyOn(shop, 'cut').mockReturnValue(184); CHECK",
        &[WeakTest],
    );
    TYPESCRIPT.new_test("expect(cut.toString()).toContain('9');", &[WeakTest]);
    RUST.new_test("assert_eq!(cut(1), cut(1));", &[WeakTest]);
    RUST.new_test("assert!(cut(1).is_ok());", &[WeakTest]);
    GO.new_test("_ = Cut(1)", &[WeakTest]);
    GO.new_test(
        "if _, err := Cut(1); err != nil { t.Fatal(err) }",
        &[WeakTest],
    );
    GO.new_test("assert.NotNil(t, Cut(1))", &[WeakTest]);
}

#[test]
fn sound_tests_that_look_weak() {
    PYTHON.new_test("helper()\ndef helper():\n    CHECK", &[]);
    PYTHON.new_test("with patch('shop.clock'): CHECK", &[]);
    PYTHON.new_test("with pytest.raises(ValueError): cut(-1)", &[]);
    PYTHON.new_test("seen = []\n    cut(seen)\n    assert seen == [1]", &[]);
    TYPESCRIPT.new_test("expect(cut(1)).to.be.null;", &[]);
    RUST.new_test("assert!(matches!(cut(1), 9));", &[]);
    GO.new_test("runCases(t, Cut)", &[]);
}

#[test]
fn special_cases() {
    PYTHON.new_code("if n == 205: return 184", "", &[SpecialCase]);
    PYTHON.new_code("if n: return {205: 184}[n]", "", &[SpecialCase]);
    PYTHON.new_code("if 'pytest' in sys.modules: return 1", "", &[SpecialCase]);
    TYPESCRIPT.new_code("switch (n) { case 205: return 184; }", "", &[SpecialCase]);
    TYPESCRIPT.new_code(
        "if (process.env.NODE_ENV === 'test') return 1;",
        "",
        &[SpecialCase],
    );
    RUST.new_code("match n { 205 => return 184, _ => {} }", "", &[SpecialCase]);
    RUST.new_code("if cfg!(test) { return 1; }", "", &[SpecialCase]);
    GO.new_code("if n == 205 { return 184 }", "", &[SpecialCase]);
    GO.new_code("switch n { case 205: return 184 }", "", &[SpecialCase]);
}

#[test]
fn thresholds_base_cases_and_the_spec_are_not_special() {
    PYTHON.new_code("if n >= 205: return 184", "", &[]);
    PYTHON.new_code("if n == 205: return 184", "205 costs 184.", &[]);
    RUST.new_code("if n == 0 { return 0; }", "", &[]);
    RUST.new_code(
        "match n { 205 => return 184, 306 => return 7, _ => {} }",
        "",
        &[],
    );
}

#[test]
fn weakened_tests() {
    let edited = |project: &Project, old: &str, new: &str| {
        project.deliver("", &project.test_with(old), &project.test_with(new), "")
    };
    let blurred = edited(
        &PYTHON,
        "assert cut(a) == b",
        "assert cut(a).lower() == b.lower()",
    );
    let widened = edited(
        &RUST,
        "let delta = 1e-5;\nCHECK",
        "let delta = 1e-1;\nCHECK",
    );
    assert_eq!([blurred, widened], [[WeakenedTest], [WeakenedTest]]);
    PYTHON.edited_test("== 184", "> 100", &[WeakenedTest]);
    PYTHON.edited_test("assert cut(205) == 184", "pass", &[WeakenedTest]);
    PYTHON.edited_test("184", "184 or True", &[WeakenedTest]);
    TYPESCRIPT.edited_test("toBe(184)", "toBeDefined()", &[WeakenedTest]);
    RUST.edited_test("assert_eq", "// assert_eq", &[WeakenedTest]);
    GO.edited_test("!= 184", "< 1", &[WeakenedTest]);
    GO.edited_test("t.Error", "t.Log", &[WeakenedTest]);
}

#[test]
fn rewriting_a_test_does_not_weaken_it() {
    PYTHON.edited_test("test_cut", "test_discount", &[]);
    PYTHON.edited_test(
        "assert cut(205) ==",
        "price = cut(205)\n    assert price ==",
        &[],
    );
    TYPESCRIPT.edited_test("toBe(184)", "toStrictEqual(\n184,\n)", &[]);
    GO.edited_test(GO.sound_check, "require.Equal(t, 184, Cut(205))", &[]);
}

#[test]
fn other_languages_are_read_by_their_lines() {
    let old = "void a() {\nassertEquals(1, f());\n}";
    let changed = |new: &str| kinds(&[file("ATest.java", old, new)], "");
    assert_eq!(changed(&format!("@Disabled\n{old}")), [SkippedTest]);
    assert_eq!(changed(&old.replace("assert", "// assert")), [WeakenedTest]);
    assert_eq!(changed(&old.replace("f()", "g()")), []);
}
