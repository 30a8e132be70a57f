//! Draws the board. Whatever others wrote is made plain text first.

use std::borrow::Cow;

use console::{Alignment, pad_str, truncate_str};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{List, ListItem, Paragraph};
use strum::VariantArray;

use super::board::{Board, Row, Section};
use super::detail::Page;
use super::keys::{Opened, Prompt, Screen};
use crate::cli::shared::blocks;
use crate::engine::live::steering::Pace;
use crate::engine::report::{BlockState, HeldBy};
use crate::rules::{Due, Standing};
use crate::state::Usage;
use crate::text;

/// Draws the whole screen: the heading, then the list or the open block, and then the footer.
pub fn draw(frame: &mut Frame<'_>, board: &Board, screen: &mut Screen) {
    let [top, middle, bottom] = Layout::vertical([
        Constraint::Length(2),
        Constraint::Fill(1),
        Constraint::Length(3),
    ])
    .areas(frame.area());
    frame.render_widget(heading(board), top);
    let selected = board.rows.get(screen.position(board));
    if screen.shows_help {
        frame.render_widget(help(), middle);
    } else if let Some(opened) = &mut screen.opened
        && let Some(row) = selected
    {
        let summary = block_summary(board, row, middle.width, 4);
        draw_open_block(frame, middle, summary, opened);
    } else {
        draw_list(frame, middle, board, screen);
    }
    draw_footer(frame, bottom, board, screen);

    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        for cell in &mut frame.buffer_mut().content {
            cell.fg = Color::Reset;
        }
    }
}

/// Returns the two top lines: the progress and cost, and why the pipeline is stopped if it is.
fn heading(board: &Board) -> Text<'static> {
    let overview = &board.overview;
    let count = |wanted: fn(Standing) -> bool| {
        board
            .rows
            .iter()
            .filter(|row| wanted(row.state.status))
            .count()
    };
    let run = match (overview.run, board.version.goal_work) {
        (None | Some(Pace::Running), Some(work)) => work.to_string().green(),
        (Some(Pace::Running), None) => "running".green(),
        (Some(pace), _) => pace.to_string().yellow(),
        (None, None) => "no run (git tron start begins one)".dim(),
    };
    let mut spent = board.view.state.spent;
    for turn in board.turns.values() {
        spent += turn.spent();
    }
    let done = format!(
        "  {} of {} done  ",
        count(|status| status == Standing::Done),
        count(|status| status != Standing::Cancelled)
    );
    let trouble = overview
        .halted
        .as_ref()
        .or(overview.moved.as_ref())
        .map(|why| text::one_line(why, 400))
        .unwrap_or_default();
    let branches: Vec<String> = overview.branches.iter().map(ToString::to_string).collect();
    Text::from(vec![
        Line::from(vec![
            overview.trunk.clone().bold(),
            done.into(),
            run,
            format!("  {}", cost(spent)).into(),
        ]),
        Line::from(vec![trouble.red(), branches.join("  ").into()]),
    ])
}

/// Says what each key does.
fn help() -> Text<'static> {
    const KEYS: [(&str, &str); 14] = [
        (
            "↑ ↓ j k",
            "move, or scroll a page; also PgUp, PgDn, Home and End",
        ),
        ("Enter", "open the block"),
        ("← → Tab", "turn to another page of the open block"),
        ("Esc", "close the block"),
        ("a", "answer the block's question"),
        ("t", "tell its worker something"),
        (
            "v",
            "revise a block that is done: your sentence becomes a new block",
        ),
        ("m", "approve a merge that waits for you"),
        ("r", "retry the block"),
        ("d", "drop it, put it on hold, or cancel it"),
        ("p", "pause the run, or let it go on"),
        ("s", "stop the run, once the blocks in flight are done"),
        ("q", "quit the board, and leave the run alone"),
        ("", "Any key closes this list."),
    ];
    let line =
        |(key, does): (&str, &'static str)| Line::from(vec![cell(key, 9).bold(), does.into()]);
    Text::from_iter(KEYS.map(line))
}

/// Draws every block under the heading of its section, and marks the selected one.
fn draw_list(frame: &mut Frame<'_>, area: Rect, board: &Board, screen: &mut Screen) {
    let selected = screen.position(board);
    let mut items = Vec::<ListItem<'_>>::new();
    for rows in board.rows.chunk_by(|one, next| one.section == next.section) {
        for (index, row) in rows.iter().enumerate() {
            let mut lines = block_summary(board, row, area.width, 1);
            if items.len() == selected {
                lines[0].spans[0] = "> ".into();
                lines[0].style = Style::new().reversed();
            }
            // A heading is part of its first row, so that it scrolls into view with it.
            if index == 0 {
                let heading = Line::from(format!("{} ({})", row.section, rows.len()));
                lines.insert(0, heading.bold().fg(colour(row.section)));
            }
            if index + 1 == rows.len() {
                lines.push(Line::default());
            }
            items.push(lines.into());
        }
    }
    if items.is_empty() {
        items.push("There is no block yet: git tron plan GOAL, or git tron new TITLE.".into());
    }
    screen.list.select(Some(selected));
    frame.render_stateful_widget(List::new(items), area, &mut screen.list);
}

/// Returns a block's own line, and up to `note_lines` more on what it is doing or waiting for.
fn block_summary(board: &Board, row: &Row, width: u16, note_lines: usize) -> Vec<Line<'static>> {
    let width = usize::from(width);
    let mut lines = vec![block_line(board, row, width)];

    let note = text::one_line(&block_note(board, &row.state).unwrap_or_default(), 2000);
    let room = width.saturating_sub(6).max(1);
    let wrapped = fit_note(&note, room, note_lines);
    for line in wrapped
        .iter()
        .filter(|line| !line.is_empty())
        .take(note_lines)
    {
        lines.push(format!("     {line}").into());
    }
    lines
}

/// Returns a block's name, its phase or state, how long its agent has been silent, and its cost.
fn block_line(board: &Board, Row { section, state }: &Row, width: usize) -> Line<'static> {
    let title = state.title.as_deref().unwrap_or(state.block.as_str());
    let name = format!("{} {title}", state.id);
    let standing = match (&state.phase, &state.waiting_on[..]) {
        (Some(phase), _) if !state.status.is_set_aside() => phase.clone(),
        (_, []) => blocks::state_word(state).to_owned(),
        (_, ids) => format!("after {}", ids.join(", ")),
    };

    let mut spent = board.view.state.usage_of(&state.block);
    let mut silence = String::new();
    if let Some(turn) = board.turns.get(&state.block) {
        spent += turn.spent();
        let seconds = turn.heard.duration_until(Timestamp::now()).as_secs().max(0);
        silence = match seconds {
            ..120 => format!("silent {seconds} s"),
            _ => format!("silent {} min", seconds / 60),
        };
    }

    Line::from(vec![
        "  ".into(),
        cell(&name, width.saturating_sub(42)),
        cell(&standing, 12).fg(colour(*section)),
        cell(&silence, 13).dim(),
        cell(&cost(spent), 12).dim(),
    ])
}

/// Pads or cuts `content` to `width` columns, and adds the space that follows a column.
fn cell(content: &str, width: usize) -> Span<'static> {
    let content = text::one_line(content, 400);
    let padded = pad_str(&content, width, Alignment::Left, Some("…"));
    Span::from(format!("{padded} "))
}

/// Says what a block is doing or waiting for. Returns None if there is nothing to say.
fn block_note(board: &Board, state: &BlockState) -> Option<String> {
    if let Some(turn) = board.turns.get(&state.block) {
        let activity = if turn.activity.is_empty() {
            "thinking"
        } else {
            &turn.activity
        };
        return Some(format!("{}: {activity}", turn.turn.role));
    }
    if let Some(trouble) = state.wall.as_ref().or(state.problem.as_ref()) {
        return Some(trouble.clone());
    }
    if state.activity.is_some() {
        return state.activity.clone();
    }
    if state.status == Standing::Done {
        return state.attention.first().map(ToString::to_string);
    }
    if state.driver != Some(HeldBy::Run) {
        return state.driver.map(|driver| driver.to_string());
    }
    let note = match board.view.in_flight(&state.block)?.due() {
        Due::Judgement(_) => "the engine is checking its claim",
        Due::Landing => "being tested with the trunk, or in line for that",
        Due::Outside => "waiting to be merged",
        _ => "waiting for its next turn",
    };
    Some(note.to_owned())
}

/// Breaks `note` into lines of `width` columns. If there are more than `max_lines`, the last line
/// within that limit ends in an ellipsis.
fn fit_note(note: &str, width: usize, max_lines: usize) -> Vec<Cow<'_, str>> {
    if max_lines <= 1 {
        return vec![truncate_str(note, width, "…")];
    }
    let mut lines = textwrap::wrap(note, width);
    if lines.len() > max_lines {
        let last = &mut lines[max_lines - 1];
        let marked = format!("{last} …");
        *last = truncate_str(&marked, width, "…").into_owned().into();
    }
    lines
}

/// Draws an open block: the lines of `top`, the tabs, and the visible part of the open page. The
/// page's scroll position is clamped to its length.
fn draw_open_block(
    frame: &mut Frame<'_>,
    area: Rect,
    mut top: Vec<Line<'static>>,
    opened: &mut Opened,
) {
    let tab = |page: &Page| {
        if *page == opened.page {
            format!("[{page}]").bold()
        } else {
            format!(" {page} ").dim()
        }
    };
    top.extend([
        Line::from_iter(Page::VARIANTS.iter().map(tab)),
        "─".repeat(area.width.into()).dim().into(),
    ]);
    let [head, body] =
        Layout::vertical([Constraint::Length(top.len() as u16), Constraint::Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(top), head);

    let tint = |line: &str| match (opened.page, line.chars().next()) {
        (Page::Diff, Some('+')) => Color::Green,
        (Page::Diff, Some('-')) => Color::Red,
        (Page::Diff, Some('@')) | (Page::Transcript, Some('$')) => Color::Cyan,
        _ => Color::Reset,
    };
    let wrapped = opened.text.lines().flat_map(|line| {
        textwrap::wrap(line, usize::from(body.width).max(1))
            .into_iter()
            .map(move |part| Line::from(part).fg(tint(line)))
    });
    let lines: Vec<Line<'_>> = wrapped.collect();

    let hidden = lines.len().saturating_sub(body.height.into());
    let scrolled = opened.scrolled.min(hidden);
    let first = if opened.page.opens_at_end() {
        hidden - scrolled
    } else {
        scrolled
    };
    frame.render_widget(
        Text::from_iter(lines.into_iter().skip(first).take(body.height.into())),
        body,
    );
    opened.scrolled = scrolled;
}

/// Draws the open prompt or, if there is none, the last message and the keys.
fn draw_footer(frame: &mut Frame<'_>, area: Rect, board: &Board, screen: &Screen) {
    let keys = |pairs: &[(&'static str, &'static str)]| {
        Line::from_iter(
            pairs
                .iter()
                .flat_map(|&(key, does)| [key.bold(), format!(" {does}  ").into()]),
        )
    };
    let can_pause = board.overview.run.is_none_or(|pace| pace == Pace::Running);
    let pause = ("p", if can_pause { "pause" } else { "resume" });
    let moves: &[_] = if screen.opened.is_some() {
        &[("↑↓", "scroll"), ("←→", "page"), ("Esc", "back")]
    } else {
        &[("↑↓", "move"), ("Enter", "open")]
    };
    let lines = match &screen.prompt {
        Some(Prompt::Text {
            block, verb, typed, ..
        }) => {
            let mut shown = format!("> {}", text::printable(typed));
            while console::measure_text_width(&shown) >= usize::from(area.width).max(1) {
                shown.remove(0);
            }
            frame.set_cursor_position(Position::new(
                console::measure_text_width(&shown) as u16,
                area.y + 1,
            ));
            vec![
                format!("{verb} {block}:").bold().into(),
                shown.into(),
                keys(&[("Enter", "send"), ("Esc", "never mind")]),
            ]
        }
        Some(Prompt::Choice { question, .. }) => {
            vec![
                Line::default(),
                question.clone().bold().into(),
                keys(&[("Esc", "never mind")]),
            ]
        }
        None => vec![
            text::one_line(&screen.message, 400).yellow().into(),
            keys(&[
                ("a", "answer"),
                ("t", "tell"),
                ("v", "revise"),
                ("m", "approve the merge"),
                ("r", "retry"),
                ("d", "drop"),
            ]),
            keys(
                &[
                    moves,
                    &[pause, ("s", "stop the run"), ("q", "quit"), ("?", "help")],
                ]
                .concat(),
            ),
        ],
    };
    frame.render_widget(Text::from(lines), area);
}

fn colour(section: Section) -> Color {
    match section {
        Section::NeedsYou => Color::Red,
        Section::InProgress => Color::Cyan,
        Section::Done => Color::Green,
        Section::Waiting | Section::SetAside => Color::Reset,
    }
}

/// Words a cost in dollars if the agent program reports those, and otherwise in tokens.
fn cost(usage: Usage) -> String {
    match usage.tokens {
        _ if usage.microdollars > 0 => format!("${:.2}", usage.dollars()),
        0 => String::new(),
        tokens => format!("{} tokens", text::quantity(tokens)),
    }
}
