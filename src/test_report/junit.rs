//! Reads JUnit XML, which pytest and most other runners can write.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::results::{RunnerLog, TestCase, TestRunner, TestStatus};

/// The message that pytest gives the error of a file which it could not import.
const COLLECTION_FAILURE: &str = "collection failure";

/// Adds every `<testcase>` of `xml` to `log`, however its suites are nested.
pub(super) fn read(runner: TestRunner, xml: &[u8], log: &mut RunnerLog) -> quick_xml::Result<()> {
    let mut reader = Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut open_case: Option<TestCase> = None;
    loop {
        match reader.read_event()? {
            Event::Start(element) if element.name().as_ref() == "testcase" => {
                open_case = Some(test_case(runner, &element)?);
            }
            Event::Start(element) => {
                let Some(case) = &mut open_case else {
                    continue;
                };
                let message: String = attribute(&element, "message")?;
                if runner == TestRunner::Pytest && message == COLLECTION_FAILURE {
                    log.unbuilt.push(case.name.clone());
                    open_case = None;
                } else {
                    note_result(case, element.name().as_ref(), &message);
                }
            }
            Event::End(element) if element.name().as_ref() == "testcase" => {
                log.tests.extend(open_case.take());
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

/// A test counts as passed until an element inside it says otherwise.
fn note_result(case: &mut TestCase, element: &str, message: &str) {
    match element {
        "failure" | "error" => {
            case.status = TestStatus::Failed;
            case.add_detail(message);
        }
        "skipped" if case.status == TestStatus::Passed => case.status = TestStatus::Skipped,
        _ => {}
    }
}

fn test_case(runner: TestRunner, element: &BytesStart<'_>) -> quick_xml::Result<TestCase> {
    let class: String = attribute(element, "classname")?;
    let name: String = attribute(element, "name")?;
    if runner == TestRunner::Pytest {
        return Ok(pytest_case(&class, &name));
    }
    let full_name: String = if class.is_empty() || name.starts_with(&class) {
        name.clone()
    } else {
        format!("{class}.{name}")
    };
    let title: &str = name.split(['[', '(']).next().unwrap_or_default();
    let mut case = TestCase::new(&full_name, title, TestStatus::Passed);
    let file: String = attribute(element, "file")?;
    if !file.is_empty() {
        case.file = Some(file.trim_start_matches("./").to_owned());
    }
    Ok(case)
}

/// Gives a test the name that pytest itself prints and takes, such as `tests/test_a.py::A::test_b`.
///
/// In the XML, `class` is `tests.test_a.A`. A result for a whole file has the module as its `name`.
fn pytest_case(class: &str, name: &str) -> TestCase {
    let is_whole_file: bool = class.is_empty();
    let dotted: &str = if is_whole_file { name } else { class };
    let mut module: Vec<&str> = dotted.split('.').collect();
    let module_length: usize = module
        .iter()
        .rposition(|part| !part.starts_with(char::is_uppercase))
        .map_or(module.len(), |last| last + 1);
    let classes: Vec<&str> = module.split_off(module_length);
    let file = format!("{}.py", module.join("/"));

    let mut parts: Vec<&str> = vec![&file];
    parts.extend(classes);
    if !is_whole_file {
        parts.push(name);
    }
    let title: &str = name.split('[').next().unwrap_or_default();
    let mut case = TestCase::new(&parts.join("::"), title, TestStatus::Passed);
    case.file = Some(file);
    case
}

/// The value of an attribute, which is empty if the element has none by that name.
fn attribute(element: &BytesStart<'_>, name: &str) -> quick_xml::Result<String> {
    let Some(attribute) = element.try_get_attribute(name)? else {
        return Ok(String::new());
    };
    Ok(attribute
        .normalized_value(XmlVersion::Implicit1_0)?
        .into_owned())
}
