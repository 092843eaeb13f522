//! Logins that gh keeps in a keyring: the real gnome-keyring, on a session bus of the test's own.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::*;

/// It names no directory of services, so the bus starts no program by itself.
const BUS_CONFIG: &str = r#"<busconfig>
  <type>session</type>
  <listen>ADDRESS</listen>
  <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"#;

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn start_bus(world: &mut World) -> Daemon {
    let (socket, config) = (world.root.join("bus"), world.root.join("bus.xml"));
    let address = format!("unix:path={}", socket.display());
    write(&config, BUS_CONFIG.replace("ADDRESS", &address));
    world.set("DBUS_SESSION_BUS_ADDRESS", address);

    let mut bus = world.command(tool("dbus-daemon"), &world.home);
    bus.args(["--nofork", "--config-file"]).arg(config);
    let bus = Daemon(bus.stderr(Stdio::null()).spawn().unwrap());
    eventually(|| socket.exists());
    bus
}

fn start_keyring(world: &World) -> Daemon {
    let mut keyring = world.command(tool("gnome-keyring-daemon"), &world.home);
    keyring
        .args(["--foreground", "--unlock", "--components=secrets"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut keyring = Daemon(keyring.spawn().unwrap());
    let password = keyring.0.stdin.take();
    password.unwrap().write_all(b"made up").unwrap();

    eventually(|| {
        let mut store = world.command(tool("secret-tool"), &world.home);
        store.args(["store", "--label=probe", "service", "probe"]);
        store.feed("probe").status.success()
    });
    keyring
}

/// The operator and the account `worker` have each run `gh auth login`, with a configuration directory of their own.
struct TwoLogins {
    _daemons: [Daemon; 2],
    world: World,
    github: GitHub,
    work: PathBuf,
}

impl TwoLogins {
    /// The logins are made in this order. gh keeps a second copy of the last one's token, under no name.
    fn new(order: [&str; 2]) -> Self {
        let gh = &tool("migrating-gh");
        let (mut world, github) = World::with_github();
        std::fs::remove_file(world.bin.join("gh")).unwrap();
        symlink(gh, world.bin.join("gh")).unwrap();
        let bus = start_bus(&mut world);
        let keyring = start_keyring(&world);

        let fleet = world.folder("fleet");
        let account = json!({"login": "bot", "gh_config_dir": fleet.join("gh")});
        let accounts = json!({"accounts": {"worker": account}, "sessions": {"worker": "worker"}});
        write(fleet.join("github-accounts.json"), accounts.to_string());
        world.set("AGENT_HOME", &fleet);

        for login in order {
            let (directory, token) = match login {
                "bot" => (fleet.join("gh"), AGENT_TOKEN),
                _ => (world.home.join(".config/gh"), OPERATOR_TOKEN),
            };
            let mut gh = world.command(gh, &world.home);
            gh.args(["auth", "login", "--with-token"]);
            gh.env("GH_CONFIG_DIR", &directory).feed(token).ok();
            assert!(!read(directory.join("hosts.yml")).contains(token));
        }
        github.take();

        Self {
            _daemons: [keyring, bus],
            work: world.repository("work"),
            world,
            github,
        }
    }

    /// The tokens under the operator's name, the bot's name and no name.
    fn stored(&self) -> [String; 3] {
        ["operator", "bot", ""].map(|user| {
            let mut lookup = self.world.command(tool("secret-tool"), &self.world.home);
            lookup.args(["lookup", "service", "gh:github.com", "username", user]);
            lookup.finish().ok().stdout
        })
    }
}

#[test]
#[ignore = "needs gh and migrating-gh and dbus-daemon and gnome-keyring-daemon and secret-tool"]
fn each_of_two_logins_in_one_keyring_acts_as_itself_and_neither_token_changes() {
    for (options, login, last) in [
        ("--as-me", "operator", "bot"),
        ("--account worker", "bot", "operator"),
    ] {
        let logins = TwoLogins::new([login, last]);
        let before = logins.stored();
        assert_eq!(before[..2], [OPERATOR_TOKEN, AGENT_TOKEN]);

        // Each of these hands gh a directory of ours: a call, help, the fence, and `doctor`'s question for the version.
        let script = format!(
            "gh api user; gh --version; ! {}/gh api user; agent-system doctor || true",
            logins.world.bin.display()
        );
        let session = logins
            .world
            .session(&logins.work, options, &script)
            .finish();

        assert_eq!(logins.stored(), before);
        session.ok();
        logins.github.assert_only(login);
    }
}

#[test]
#[ignore = "needs gh and migrating-gh and dbus-daemon and gnome-keyring-daemon and secret-tool"]
fn a_login_whose_token_is_gone_does_not_borrow_the_other() {
    let TwoLogins {
        _daemons,
        world,
        github,
        work,
    } = TwoLogins::new(["operator", "bot"]);
    let mut clear = world.command(tool("secret-tool"), &world.home);
    clear.args(["clear", "service", "gh:github.com", "username", "operator"]);
    clear.finish().ok();

    let session = world.session(&work, "--as-me", "gh api user").finish();

    session.code(78).says("gh auth login");
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh and migrating-gh and dbus-daemon and gnome-keyring-daemon and secret-tool"]
fn a_directory_from_before_several_accounts_gives_the_token_that_has_no_name() {
    let logins = TwoLogins::new(["bot", "operator"]);
    let directory = logins.world.home.join(".config/gh");
    write(directory.join("config.yml"), "");
    write(
        directory.join("hosts.yml"),
        "github.com:\n    user: former-name\n",
    );
    let before = logins.stored();

    logins
        .world
        .session(&logins.work, "--as-me", "gh api user")
        .finish()
        .ok();

    logins.github.assert_only("operator");
    assert_eq!(logins.stored(), before);
    assert_eq!(read(directory.join("config.yml")), "");
}

#[test]
#[ignore = "needs gh and migrating-gh and dbus-daemon and gnome-keyring-daemon and secret-tool"]
fn a_token_that_only_the_keyring_has_is_a_credential() {
    let logins = TwoLogins::new(["operator", "bot"]);
    let (world, before) = (&logins.world, logins.stored());
    let comment = |text: &str| {
        write(logins.work.join("../body"), text);
        let line = "gh api repos/o/r/issues/1/comments -F body=@../body";
        let mut session = world.session(&logins.work, "", line);
        session.env("GH_TOKEN", AGENT_TOKEN).finish()
    };

    comment(OPERATOR_TOKEN)
        .code(77)
        .says("the operator's own GitHub token, from gh's keyring")
        .says("(secret.credential)")
        .hides(OPERATOR_TOKEN);
    comment(&OPERATOR_TOKEN.replace("0002", "0003"))
        .code(75)
        .says("(secret.suspected)");

    assert_eq!(logins.github.take_lines(), [""; 0]);
    assert_eq!(logins.stored(), before);
    world.assert_not_stored(OPERATOR_TOKEN);
}
