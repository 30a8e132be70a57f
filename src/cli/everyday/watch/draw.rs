//! Draws the board. Whatever others wrote is made plain text first.

use console::{Alignment, pad_str, truncate_str};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{List, ListItem, Paragraph};
use strum::VariantArray;

use super::board::{Board, Section};
use super::detail::Page;
use super::keys::{Opened, Prompt, Screen};
use crate::cli::shared::blocks;
use crate::engine::report::{BlockState, HeldBy};
use crate::engine::steering::Pace;
use crate::rules::{Due, Standing};
use crate::state::Usage;
use crate::text;

pub fn draw(frame: &mut Frame<'_>, board: &Board, screen: &mut Screen) {
    let [top, middle, bottom] = Layout::vertical([
        Constraint::Length(2),
        Constraint::Fill(1),
        Constraint::Length(3),
    ])
    .areas(frame.area());
    frame.render_widget(heading(board), top);
    let at = screen.position(board);
    match screen.opened.as_mut().zip(board.rows.get(at)) {
        Some((opened, (section, state))) => draw_block(
            frame,
            middle,
            summary(board, *section, state, middle.width, 4),
            opened,
        ),
        None => draw_list(frame, middle, board, screen),
    }
    draw_footer(frame, bottom, board, screen);
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        frame
            .buffer_mut()
            .content
            .iter_mut()
            .for_each(|cell| cell.fg = Color::Reset);
    }
}

fn heading(board: &Board) -> Text<'static> {
    let overview = &board.overview;
    let count = |wanted: fn(Standing) -> bool| {
        board
            .rows
            .iter()
            .filter(|(_, state)| wanted(state.status))
            .count()
    };
    let run = match overview.run {
        Some(Pace::Running) => "running".green(),
        Some(pace) => pace.to_string().yellow(),
        None => "no run (git tron start begins one)".dim(),
    };
    let mut spent = board.view.state.spent;
    board.turns.values().for_each(|turn| spent += turn.spent());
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
    Text::from(vec![
        Line::from(vec![
            overview.trunk.clone().bold(),
            done.into(),
            run,
            format!("  {}", cost(spent)).into(),
        ]),
        trouble.red().into(),
    ])
}

fn draw_list(frame: &mut Frame<'_>, area: Rect, board: &Board, screen: &mut Screen) {
    let (mut items, chosen) = (Vec::<ListItem<'_>>::new(), screen.position(board));
    let mut at = 0;
    for rows in board.rows.chunk_by(|one, next| one.0 == next.0) {
        for (number, (section, state)) in rows.iter().enumerate() {
            // A heading is part of its first row, so that it scrolls into view with it.
            let heading = (number == 0).then(|| {
                Line::from(format!("{section} ({})", rows.len()))
                    .bold()
                    .fg(colour(*section))
            });
            let mut lines = summary(board, *section, state, area.width, 1);
            if at == chosen {
                lines[0].spans[0] = "> ".into();
                lines[0].style = Style::new().reversed();
            }
            let gap = (number + 1 == rows.len()).then(Line::default);
            items.push(
                heading
                    .into_iter()
                    .chain(lines)
                    .chain(gap)
                    .collect::<Vec<_>>()
                    .into(),
            );
            at += 1;
        }
    }
    items.extend(
        items
            .is_empty()
            .then(|| "There is no block yet: git tron plan GOAL, or git tron new TITLE.".into()),
    );
    screen.list.select(Some(chosen));
    frame.render_stateful_widget(List::new(items), area, &mut screen.list);
}

/// A block's own line, and up to `more` on what it is doing or waiting for.
fn summary(
    board: &Board,
    section: Section,
    state: &BlockState,
    width: u16,
    more: usize,
) -> Vec<Line<'static>> {
    let (turn, active, width) = (
        board.turns.get(&state.block),
        board.view.in_flight(&state.block),
        usize::from(width),
    );
    let mut spent = board.view.state.usage_of(&state.block);
    spent += turn.map(|turn| turn.spent()).unwrap_or_default();
    let standing = match (&state.phase, &state.waiting_on[..]) {
        (Some(phase), _) if !state.status.is_set_aside() => phase.clone(),
        (_, []) => blocks::state_word(state).to_owned(),
        (_, ids) => format!("after {}", ids.join(", ")),
    };
    let silence = turn.map(|turn| {
        format!(
            "silent {}",
            duration(turn.heard.duration_until(Timestamp::now()).as_secs())
        )
    });
    let cell = |text: &str, width: usize| {
        pad_str(
            &text::one_line(text, 400),
            width,
            Alignment::Left,
            Some("…"),
        )
        .into_owned()
    };
    let name = format!(
        "{} {}",
        state.id,
        state.title.as_deref().unwrap_or(state.block.as_str())
    );
    let cells = [
        cell(&name, width.saturating_sub(41)),
        cell(&standing, 12),
        cell(&silence.unwrap_or_default(), 12),
        cell(&cost(spent), 12),
    ];
    let [name, standing, silence, cost] = cells.map(|cell| Span::from(cell + " "));
    let first = Line::from(vec![
        "  ".into(),
        name,
        standing.fg(colour(section)),
        silence.dim(),
        cost.dim(),
    ]);
    let note = match (turn, state.wall.as_ref().or(state.problem.as_ref())) {
        (Some(turn), _) => Some(format!(
            "{}: {}",
            turn.turn.role,
            if turn.activity.is_empty() {
                "thinking"
            } else {
                &turn.activity
            }
        )),
        (_, Some(trouble)) => Some(trouble.clone()),
        _ if state.activity.is_some() => state.activity.clone(),
        _ if state.driver != Some(HeldBy::Run) => state.driver.map(|driver| driver.to_string()),
        _ => active.map(|active| match active.due() {
            Due::Judgement(_) => "the engine is checking its claim".to_owned(),
            Due::Landing => "being tested with the trunk, or in line for that".to_owned(),
            Due::Outside => "waiting to be merged".to_owned(),
            _ => "waiting for its next turn".to_owned(),
        }),
    };
    let (note, room) = (
        text::one_line(&note.unwrap_or_default(), 2000),
        width.saturating_sub(6).max(1),
    );
    let mut notes = if more > 1 {
        textwrap::wrap(&note, room)
    } else {
        vec![truncate_str(&note, room, "…")]
    };
    let is_cut: bool = notes.len() > more;
    if let Some(last) = notes.get_mut(more.saturating_sub(1)).filter(|_| is_cut) {
        *last = truncate_str(&format!("{last} …"), room, "…")
            .into_owned()
            .into();
    }
    [first]
        .into_iter()
        .chain(
            notes
                .iter()
                .filter(|line| !line.is_empty())
                .take(more)
                .map(|line| format!("     {line}").into()),
        )
        .collect()
}

fn draw_block(frame: &mut Frame<'_>, area: Rect, mut top: Vec<Line<'static>>, opened: &mut Opened) {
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
    let first = if opened.page.grows() {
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

fn draw_footer(frame: &mut Frame<'_>, area: Rect, board: &Board, screen: &Screen) {
    let keys = |pairs: &[(&'static str, &'static str)]| {
        Line::from_iter(
            pairs
                .iter()
                .flat_map(|&(key, does)| [key.bold(), format!(" {does}  ").into()]),
        )
    };
    let pause = (
        "p",
        if board.overview.run.is_none_or(|pace| pace == Pace::Running) {
            "pause"
        } else {
            "resume"
        },
    );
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
                ("m", "approve the merge"),
                ("r", "retry"),
                ("d", "drop"),
            ]),
            keys(&[moves, &[pause, ("s", "stop the run"), ("q", "quit")]].concat()),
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

/// In dollars if the program reports those, and else in tokens.
fn cost(usage: Usage) -> String {
    match usage.tokens {
        _ if usage.microdollars > 0 => format!("${:.2}", usage.dollars()),
        0 => String::new(),
        tokens @ ..10_000 => format!("{tokens} tokens"),
        tokens => format!("{}k tokens", tokens / 1000),
    }
}

fn duration(seconds: i64) -> String {
    if seconds < 120 {
        format!("{} s", seconds.max(0))
    } else {
        format!("{} m", seconds / 60)
    }
}
