//! A Gitea of one test's own, on loopback, with the accounts `operator`, `teammate` and `stranger`.

use std::collections::HashMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::call;
use crate::harness::{Project, Running, wait_for};

/// The account that Gitea runs as if the tests run as root, which it refuses.
const NOBODY: u32 = 65534;

/// Turns off all that would reach beyond this machine.
const SETTINGS: &str = "DISABLE_SSH=true\nOFFLINE_MODE=true\n\
     [database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\n\
     [security]\nINSTALL_LOCK=true\nDISABLE_WEBHOOKS=true\n\
     [repository]\nDISABLE_MIGRATIONS=true\n[picture]\nDISABLE_GRAVATAR=true\n\
     [api]\nMAX_RESPONSE_ITEMS=5\n[log]\nLEVEL=Warn\n[cron.update_checker]\nENABLED=false\n\
     [actions]\nENABLED=false\n[packages]\nENABLED=false\n[oauth2]\nENABLED=false\n";

pub struct Gitea {
    /// The server's process. None while it is down.
    server: Option<Running>,
    folder: TempDir,
    port: u16,
    tokens: HashMap<&'static str, String>,
    /// The repository, as `owner/name`.
    repo: String,
}

impl Gitea {
    /// Starts a server with no repository.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let settings = format!(
            "[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL=http://127.0.0.1:{port}/\n{SETTINGS}"
        );
        fs::write(folder.path().join("app.ini"), settings).unwrap();
        // The account that runs Gitea may not be let into the folder where it is installed.
        let installed = which::which("gitea").unwrap();
        let program = folder.path().join("gitea");
        if fs::hard_link(installed.canonicalize().unwrap(), &program).is_err() {
            let copied = Command::new("cp").arg(&installed).arg(&program).status();
            assert!(copied.unwrap().success());
        }
        if folder.path().metadata().unwrap().uid() == 0 {
            for path in [folder.path(), &folder.path().join("app.ini")] {
                chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }

        let mut gitea = Self {
            server: None,
            folder,
            port,
            tokens: HashMap::new(),
            repo: String::new(),
        };
        gitea.run("migrate");
        for user in ["operator", "teammate", "stranger"] {
            let printed = gitea.run(&format!(
                "admin user create --username {user} --email {user}@example.com \
                 --random-password --must-change-password=false --access-token"
            ));
            let line = printed
                .lines()
                .find(|line| line.starts_with("Access token"));
            let token = line.unwrap().rsplit(' ').next().unwrap();
            gitea.tokens.insert(user, token.to_owned());
        }
        gitea.come_up();
        gitea
    }

    /// Starts a server that has `p` as the repository `operator/demo`, to which `teammate` may
    /// write.
    pub fn hosting(p: &Project) -> Self {
        let mut gitea = Self::start();
        gitea.site("operator", "POST", "user/repos", json!({"name": "demo"}));
        gitea.host(p, "operator/demo", "operator");
        gitea.api(
            "operator",
            "PUT",
            "collaborators/teammate",
            json!({"permission": "write"}),
        );
        gitea
    }

    /// Makes the empty repository `repo` the `origin` of `p`, where `user` is logged in with git's
    /// credential helper. Nobody can push to its `main` afterwards.
    pub fn host(&mut self, p: &Project, repo: &str, user: &str) {
        repo.clone_into(&mut self.repo);
        let host = format!("127.0.0.1:{}", self.port);
        self.log_in(p, user);
        p.sh(&format!(
            "git config --global credential.helper store && \
             git remote add origin http://{host}/{repo}.git && git push -qu origin main"
        ))
        .ok();
        wait_for("the first push taken in", || self.get("")["empty"] == false);
        self.api(
            "operator",
            "POST",
            "branch_protections",
            json!({"rule_name": "main"}),
        );
    }

    /// Has git, and so the engine, act as `user` in `p`.
    pub fn log_in(&self, p: &Project, user: &str) {
        let stored = format!(
            "http://{user}:{}@127.0.0.1:{}\n",
            self.token(user),
            self.port
        );
        p.write_home(".git-credentials", &stored);
    }

    pub fn token(&self, user: &str) -> &str {
        &self.tokens[user]
    }

    pub fn go_down(&mut self) {
        self.server.take().unwrap().kill();
    }

    pub fn come_up(&mut self) {
        let mut web = self.command("web");
        self.server = Some(Running::start(web.process_group(0), self.folder.path()));
        wait_for("Gitea come up", || {
            self.try_site("operator", "GET", "user", &Value::Null)
                .is_some()
        });
    }

    /// Calls `path` below the repository as `user`, and requires success.
    #[track_caller]
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let path = format!("repos/{}/{path}", self.repo);
        self.site(user, method, path.trim_end_matches('/'), body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.api("operator", "GET", path, Value::Null)
    }

    /// Calls `path` below the API's root as `user`, and requires success.
    #[track_caller]
    pub fn site(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.try_site(user, method, path, &body).unwrap();
        assert!(status < 300, "{method} {path}: {status} {answer}");
        answer
    }

    /// Has `user` write a comment on the first pull request.
    pub fn say(&self, user: &str, words: &str) {
        self.api(user, "POST", "issues/1/comments", json!({"body": words}));
    }

    /// The comments on the first pull request that have `words` in them.
    pub fn comments_with(&self, words: &str) -> usize {
        let comments = self.get("issues/1/comments");
        let bodies = comments
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["body"].as_str().unwrap());
        bodies.filter(|body| body.contains(words)).count()
    }

    /// Reports the result of the check `name` on `commit`.
    pub fn report(&self, commit: &str, name: &str, state: &str, words: &str) {
        let status = json!({"context": name, "state": state, "description": words});
        self.api("operator", "POST", &format!("statuses/{commit}"), status);
    }

    /// Merges a pull request in the way `how`, once Gitea has found that it can.
    pub fn merge(&self, number: u64, how: &str) {
        let path = format!("repos/{}/pulls/{number}/merge", self.repo);
        let body = json!({"Do": how, "MergeMessageField": " ", "delete_branch_after_merge": true});
        wait_for("the merge", || {
            self.try_site("operator", "POST", &path, &body).unwrap().0 == 200
        });
    }

    fn try_site(&self, user: &str, method: &str, path: &str, body: &Value) -> Option<(u16, Value)> {
        let url = format!("http://127.0.0.1:{}/api/v1/{path}", self.port);
        call(method, &url, self.token(user), body)
    }

    fn run(&self, args: &str) -> String {
        let output = self.command(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn command(&self, args: &str) -> Command {
        let folder = self.folder.path();
        let mut command = Command::new(folder.join("gitea"));
        command
            .arg("-w")
            .arg(folder)
            .arg("-c")
            .arg(folder.join("app.ini"));
        command
            .args(args.split(' '))
            .current_dir(folder)
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("HOME", folder)
            .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        if folder.metadata().unwrap().uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}
