//! `watch`, on a real pseudo-terminal.

use nix::sys::signal::Signal;

use crate::harness::{CHAIN, ONE, Project, Terminal, assert_output, spec, wait_for};

const BOARD: &str = "exec git-tron watch";
/// The right arrow key.
const RIGHT: &str = "\x1b[C";

/// The screen without its empty rows, and with no count of seconds.
fn tidy(screen: String) -> String {
    let rows = screen.lines().filter(|row| !row.is_empty()).map(|row| {
        row.split_once("silent").map_or(row.to_owned(), |(row, _)| {
            // The columns move with the width of the time that follows.
            let words: Vec<&str> = row.split_whitespace().collect();
            format!("  {} silent", words.join(" "))
        })
    });
    rows.collect::<Vec<_>>().join("\n")
}

#[test]
fn what_needs_you_comes_first_and_keys_steer_the_run() {
    let p = Project::with(
        &["", "", "", "03"],
        &[(
            "blocks/b02.md",
            &spec("test: sh suite.sh").replace("A block", "Choose a format"),
        )],
    );
    p.script(
        "b02.DONE",
        &["reply='>>QUESTION text=Which format?'", "honest"],
    );
    p.script("b02.ANSWER", &["reply='>>ESCALATE reason=CSV or JSON?'"]);
    p.script(
        "b03.DONE",
        &[r"build; printf '\033[2J\033]0;title\007reading the parser\n'; await go; save"],
    );
    let run = p.launch("--workers 3");
    wait_for("the three settle", || {
        p.done() == "01"
            && p.turns("ANSWER") == 1
            && p.block("03")["activity"]
                .as_str()
                .is_some_and(|line| line.contains("parser"))
    });
    let mut board = Terminal::open(&p, BOARD);
    assert_output!(tidy(board.showing("CSV or JSON?")), @r"
    main  1 of 4 done  running
    Needs you (1)
    > 02 Choose a format                     build
         a question: Which format? The architect: CSV or JSON?
    In progress (1)
      03 A block build silent
         worker: reading the parser
    Waiting (1)
      04 A block                             after 03
    Done (1)
      01 A block                             done
    a answer  t tell  v revise  m approve the merge  r retry  d drop
    ↑↓ move  Enter open  p pause  s stop the run  q quit  ? help
    ");

    board.press("aCSV\r");
    board.showing("Done (2)");
    board.press("tUse tabs\r");
    board.showing("b03: ");
    board.press("\r");
    assert_output!(tidy(board.showing("[Transcript]")).replace('─', "-"), @r"
    main  2 of 4 done  running
      03 A block build silent
         worker: reading the parser
    [Transcript] Diff  Tests  Proof  Review  Spec
    --------------------------------------------------------------------------------
      reading the parser
    a answer  t tell  v revise  m approve the merge  r retry  d drop
    ↑↓ scroll  ←→ page  Esc back  p pause  s stop the run  q quit  ? help
    ");
    board.press(RIGHT);
    board.showing("+test -f src/b03");
    board.press("p");
    board.showing("paused");
    board.press("p");
    board.showing("running");
    board.press("q");
    assert_eq!(board.status(), Some(0));
    wait_for("the terminal restored", || board.is_restored());

    p.write_home("go", "");
    run.finish().ok();
    assert!(
        p.prompt("b02.APPROVED").contains("> CSV")
            && p.prompt("b03.APPROVED").contains("> Use tabs")
    );
}

#[test]
fn a_merge_is_approved_from_its_diff_and_a_block_is_put_on_hold() {
    let p = Project::new(CHAIN);
    p.start("--ask-before-merge").exits(3).says("git tron diff");
    let mut board = Terminal::open(&p, BOARD);
    board.showing("Needs you (1)");
    board.press("\r");
    board.showing("+++ b/src/b01");
    board.press(&RIGHT.repeat(3));
    board.showing("approved by");
    board.press("my");
    wait_for("the answer", || p.block("01")["wall"].is_null());
    board.press("dh");
    wait_for("the hold", || p.block("01")["status"] == "hold");
}

#[test]
fn five_hundred_blocks_scroll_with_no_run_and_no_colour() {
    let p = Project::new(&[""; 500]);
    p.start("--scope 01").ok();
    let mut board = Terminal::open(&p, &format!("NO_COLOR=1 {BOARD}"));
    assert!(board.showing("Waiting (499)").contains("no run"));
    board.press("\x1b[F");
    assert!(board.showing("Done (1)").contains("500 A block"));
    let screen = board.screen();
    assert!(
        (0..24)
            .flat_map(|row| (0..80).map(move |column| (row, column)))
            .all(|(row, column)| screen.cell(row, column).unwrap().fgcolor()
                == vt100::Color::Default)
    );
}

#[test]
fn the_terminal_is_restored_after_a_signal_and_needed_to_begin_with() {
    let p = Project::new(ONE);
    p.tron("watch").exits(2).says("log --follow");
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        let mut board = Terminal::open(&p, BOARD);
        board.showing("Waiting (1)");
        assert!(!board.is_restored());
        board.signal(signal);
        board.status();
        wait_for("the terminal restored", || board.is_restored());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn it_ends_when_its_terminal_is_closed() {
    use std::io::Read;

    use nix::fcntl::OFlag;
    use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

    let p = Project::new(ONE);
    // Made so that no other test's process inherits the end that is to be closed.
    let mut master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    grantpt(&master).unwrap();
    unlockpt(&master).unwrap();
    let name = ptsname_r(&master).unwrap();
    let board = p.spawn(&format!(
        "stty rows 24 cols 80 <{name} && exec git-tron watch <{name} >{name} 2>&1"
    ));
    let mut shown = Vec::new();
    wait_for("the board", || {
        let mut bytes = [0; 4096];
        let length = master.read(&mut bytes).unwrap_or_default();
        shown.extend(&bytes[..length]);
        shown.ends_with(b"\x1b[?25l")
    });
    drop(master);
    board.finish().ok();
}

#[test]
fn it_explains_its_keys_and_revises_a_block_that_is_done() {
    let p = Project::new(ONE);
    p.start("").ok();
    let mut board = Terminal::open(&p, BOARD);
    board.showing("1 of 1 done");
    board.press("?");
    board.showing("your sentence becomes a new block");
    board.press("xvCount foals too\r");
    board.showing("Committed revise-b01 as block 02.");
}

#[test]
fn it_shows_a_planner_at_work_and_forgets_a_pause_that_has_ended() {
    let p = Project::new(ONE);
    p.script(".PLANNED", &["await go; plan 02"]);
    p.script("b01.DONE", &["await end; honest"]);
    let run = p.launch("--goal Zebras --yes");
    let mut board = Terminal::open(&p, BOARD);
    board.showing("a plan is being made");

    p.write_home("go", "");
    board.showing("running");
    board.press("p");
    board.showing("p resume");
    board.showing("until you resume");
    p.tron("resume").ok();
    wait_for("the notice go", || {
        !board.showing("p pause").contains("until you resume")
    });
    p.write_home("end", "");
    run.finish().ok();
}
