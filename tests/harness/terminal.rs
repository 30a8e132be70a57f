//! A command on a real pseudo-terminal, and the screen that it draws.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;

use super::{Project, wait_for};

const HIDE_CURSOR: &[u8] = b"\x1b[?25l";

/// A command that runs on a terminal of 80 columns by 24 rows.
pub struct Terminal {
    master: File,
    printed: Arc<Mutex<Vec<u8>>>,
    /// How many bytes of `printed` the calls of `expect` have passed over.
    read: usize,
    child: Child,
}

impl Terminal {
    /// Starts `command`, which is a line of shell that ends in an `exec`.
    pub fn open(p: &Project, command: &str) -> Self {
        let pty = openpty(
            &Winsize {
                ws_row: 24,
                ws_col: 80,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
            None,
        )
        .unwrap();
        let end = || pty.slave.try_clone().unwrap();
        // In a session of its own, the command cannot find the terminal that the tests were started
        // from.
        let line = command.replacen("exec ", "exec $(command -v setsid) ", 1);
        let child = p
            .command(&p.repo, &line)
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn()
            .unwrap();
        let master = File::from(pty.master);
        let printed = Arc::<Mutex<Vec<u8>>>::default();
        let mut source = master.try_clone().unwrap();
        let sink = Arc::clone(&printed);
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut bytes) {
                sink.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self {
            master,
            printed,
            read: 0,
            child,
        }
    }

    /// Waits until `text` is printed after what the last call found.
    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        wait_for(text, || {
            let found = self.printed.lock().unwrap()[self.read..]
                .windows(text.len())
                .position(|bytes| bytes == text.as_bytes());
            if let Some(at) = found {
                self.read += at + text.len();
            }
            found.is_some()
        });
    }

    /// Waits for `question`, and types `answer` and Enter.
    #[track_caller]
    pub fn answer(&mut self, question: &str, answer: &str) {
        self.expect(question);
        self.press(&format!("{answer}\n"));
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    pub fn screen(&self) -> vt100::Screen {
        screen_after(&self.printed.lock().unwrap())
    }

    /// The screen, once it has `text` and has been drawn to its end.
    #[track_caller]
    pub fn showing(&self, text: &str) -> String {
        let mut shown = String::new();
        wait_for(text, || {
            let printed = self.printed.lock().unwrap().clone();
            let screen = screen_after(&printed);
            shown = screen
                .rows(0, 80)
                .map(|row| row.trim_end().to_owned() + "\n")
                .collect();
            // The board hides the cursor at the end of a frame, unless a line is being typed.
            let has_hidden_it = printed
                .windows(HIDE_CURSOR.len())
                .any(|it| it == HIDE_CURSOR);
            let is_in_first_frame = screen.alternate_screen() && !has_hidden_it;
            let is_drawn = printed.ends_with(HIDE_CURSOR) || !screen.hide_cursor();
            shown.contains(text) && is_drawn && !is_in_first_frame
        });
        shown
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// Waits for the command to end. None means that a signal ended it.
    pub fn status(&mut self) -> Option<i32> {
        wait_for("the command end", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap().code()
    }

    /// Whether the terminal reads lines and echoes them, on its usual screen.
    pub fn is_restored(&self) -> bool {
        let modes = tcgetattr(&self.master).unwrap().local_flags;
        modes.contains(LocalFlags::ICANON | LocalFlags::ECHO)
            && !self.screen().alternate_screen()
            && !self.screen().hide_cursor()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = writeln!(
                std::io::stderr(),
                "the screen:\n{}",
                self.screen().contents()
            );
        }
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::SIGTERM);
        }
    }
}

/// What a terminal shows once it has been sent `printed`.
fn screen_after(printed: &[u8]) -> vt100::Screen {
    let mut parser = vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0);
    parser.process(printed);
    parser.screen().clone()
}
