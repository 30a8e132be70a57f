//! The one error type: what went wrong, where, and what to do next.

use std::fmt::{self, Display};
use std::io;
use std::ops::Range;

use miette::{
    Diagnostic, LabeledSpan, MietteError, MietteSpanContents, Severity, SourceCode, SourceSpan,
    SpanContents,
};

use crate::next_action::NextAction;
use crate::text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Who can put an error right. This decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A gate or a rule said no.
    Refused,
    /// Bad usage, or a broken project.
    Invalid,
    /// The operator has to decide, or to clear something out of the way.
    Operator,
    /// A checkout could not be made ready, which costs the block no attempt.
    Setup,
    /// There is no sandbox to confine a command in, or it did not start.
    Sandbox,
    /// The project's tests fail on the trunk itself, which would stop every block.
    RedTrunk,
    /// A team's remote does not answer.
    Unreachable,
    /// Git, the disk or the network failed.
    System,
}

impl Kind {
    pub fn exit_status(self) -> u8 {
        match self {
            Kind::Refused => 1,
            Kind::Invalid => 2,
            Kind::Operator
            | Kind::Setup
            | Kind::Sandbox
            | Kind::RedTrunk
            | Kind::Unreachable
            | Kind::System => 3,
        }
    }
}

/// A failure, worded for whoever has to deal with it. Its kind decides the exit status, and its
/// help says what to do.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub help: Option<String>,
    /// What the help says to do, where that is a step of the pipeline.
    pub next: Option<Box<NextAction>>,
    pub place: Option<Box<Place>>,
    /// Whether this is only a warning, which is reported but is no reason to stop.
    pub warning: bool,
}

/// The line of a file that an error is about.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: String,
    pub line: usize,
    /// The text of the line, cut short if it is long.
    source: String,
    /// The bytes of `source` to underline.
    span: Range<usize>,
}

impl Error {
    fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: text::printable(&message.into()),
            help: None,
            next: None,
            place: None,
            warning: false,
        }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Kind::Refused, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, message)
    }

    pub fn operator(message: impl Into<String>) -> Self {
        Self::new(Kind::Operator, message)
    }

    pub fn setup(message: impl Into<String>) -> Self {
        Self::new(Kind::Setup, message)
    }

    pub fn sandbox(message: impl Into<String>) -> Self {
        Self::new(Kind::Sandbox, message)
    }

    pub fn red_trunk(message: impl Into<String>) -> Self {
        Self::new(Kind::RedTrunk, message)
    }

    pub fn unreachable(message: impl Into<String>) -> Self {
        Self::new(Kind::Unreachable, message)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(Kind::System, message)
    }

    /// A system error that a full disk or an exhausted quota has caused.
    pub fn disk_full(message: impl Into<String>) -> Self {
        Self::system(message)
            .help("the disk is full and the state is intact: free some space, then run this again")
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self {
            warning: true,
            ..Self::invalid(message)
        }
    }

    /// Sets the advice on what to do, in place of any earlier help or suggested action.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(text::printable(&help.into())),
            next: None,
            ..self
        }
    }

    /// Sets the next action, and makes its wording the help.
    pub fn suggest(self, action: NextAction) -> Self {
        let worded = self.help(action.to_string());
        Self {
            next: Some(Box::new(action)),
            ..worded
        }
    }

    /// Points at the bytes `span` of `file`, which holds `content`.
    pub fn at(self, file: &str, content: &str, span: Range<usize>) -> Self {
        const MARGIN: usize = 200;
        let start = content.floor_char_boundary(span.start);
        let (before, after) = content.split_at(start);
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.lines().next().unwrap_or_default();

        // Only that line is kept, so that an error in a huge file stays small.
        let lead = text::printable(text::last_bytes(before, MARGIN));
        let after = &after[..after.floor_char_boundary(MARGIN)];
        let (marked, rest) = after.split_at(after.floor_char_boundary(span.len()));
        let marked = text::printable(marked);
        let rest = text::printable(rest);

        let span = lead.len()..lead.len() + marked.len();
        let source = lead + &marked + &rest;
        Self {
            place: Some(Box::new(Place {
                file: file.to_owned(),
                line,
                source,
                span,
            })),
            ..self
        }
    }

    /// The message with its place, for where there is no room for a diagnostic.
    pub fn brief(&self) -> String {
        match &self.place {
            Some(place) => format!("{}:{}: {}", place.file, place.line, self.message),
            None => self.message.clone(),
        }
    }

    /// The message, its place and its help, as plain text.
    pub fn in_full(&self) -> String {
        match &self.help {
            Some(help) => format!("{}\n{help}", self.brief()),
            None => self.brief(),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Diagnostic for Error {
    fn severity(&self) -> Option<Severity> {
        self.warning.then_some(Severity::Warning)
    }

    fn help(&self) -> Option<Box<dyn Display + '_>> {
        self.help
            .as_ref()
            .map(|help| Box::new(help) as Box<dyn Display>)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.place.as_ref().map(|place| &**place as &dyn SourceCode)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let label = LabeledSpan::underline(self.place.as_ref()?.span.clone());
        Some(Box::new(std::iter::once(label)))
    }
}

impl SourceCode for Place {
    /// Whatever is asked for, the answer is the one line.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let bytes = self.source.as_bytes();
        let whole = (0..self.source.len()).into();
        Ok(Box::new(MietteSpanContents::new_named(
            self.file.clone(),
            bytes,
            whole,
            self.line - 1,
            span.offset(),
            1,
        )))
    }
}

/// Turns a library's failure into a [`Kind::System`] error that says what was being attempted.
pub trait Context<T> {
    /// Words a failure as "could not `action`", followed by its chain of causes.
    fn could_not(self, action: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error + 'static> Context<T> for Result<T, E> {
    fn could_not(self, action: impl Display) -> Result<T> {
        self.map_err(|error| {
            let causes: Vec<String> = causes_of(&error).map(ToString::to_string).collect();
            let message = format!("could not {action}: {}", causes.join(": "));
            if causes_of(&error).any(is_disk_full) {
                Error::disk_full(message)
            } else {
                Error::system(message)
            }
        })
    }
}

/// A failure of a library, or of the operating system.
type Cause = dyn std::error::Error + 'static;

/// The failure itself, then its source, and so on.
fn causes_of(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |&cause| cause.source())
}

fn is_disk_full(cause: &Cause) -> bool {
    let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(
        kind,
        Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    )
}

/// Logs a failure and carries on. This is for work that is only an optimisation or a tidying, and
/// whose failure must not stop the command.
pub trait OrLog<T> {
    /// The value, or None after a line in the `TRON_LOG` trace that says what could not be done.
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!("could not {action}: {error}"))
            .ok()
    }
}
