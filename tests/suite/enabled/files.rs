//! What `enable` does to the operator's files, and what `disable` leaves.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;

const ALL: &str = "claude codex gemini opencode copilot cursor";
const CODEX: &str = "# mine\r\nmodel = 'x' # the best\r\nshell_environment_policy = { set = { BASH_ENV = '/my/env' } }\r\n\r\n\
    [sandbox_workspace_write]\r\nwritable_roots = [\r\n  '/data', # big\r\n]\r\n";
const CLAUDE: &str = "\u{feff}{\n\t\"env\": {\"CLAUDE_ENV_FILE\": \"/my/file\"},\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"say done\"}]}]}\n}";

/// Each file and link below HOME and `bin`, and each empty directory.
fn everything(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    let mut pending = vec![world.home.clone(), world.bin.clone()];
    while let Some(path) = pending.pop() {
        let is_directory = !path.is_symlink() && path.is_dir();
        if is_directory {
            pending.extend(fs::read_dir(&path).unwrap().map(|it| it.unwrap().path()));
        }
        let is_read = path.starts_with(&world.home) && !is_directory;
        found.insert(
            path.clone(),
            if is_read {
                fs::read(&path).unwrap()
            } else {
                Vec::new()
            },
        );
    }
    found
}

fn with_hosts() -> World {
    let mut world = World::new();
    let hosts = world.folder("hosts");
    for name in ["gemini", "opencode", "copilot"] {
        script(
            hosts.join(name),
            r#"echo "real $* [${AGENT_SYSTEM_SESSION:+session}]""#,
        );
    }
    world.set(
        "PATH",
        format!("{}:{}:/usr/bin:/bin", world.bin.display(), hosts.display()),
    );
    write(world.home.join(".codex/config.toml"), CODEX);
    write(world.home.join(".claude/settings.json"), CLAUDE);
    world
}

#[test]
fn disabling_and_uninstalling_put_each_file_back_byte_for_byte() {
    for way_back in ["disable", "before-removal"] {
        let world = with_hosts();
        let before = everything(&world);

        enable(&world, ALL)
            .says(".codex/config.toml")
            .says("a launcher");
        let enabled = everything(&world);
        enable(&world, ALL).hides(".codex/config.toml");
        assert_eq!(everything(&world), enabled);
        assert!(!read(world.home.join(".codex/config.toml")).contains("trust"));

        world.cli(&world.home, way_back).finish().ok();
        assert_eq!(everything(&world), before, "{way_back}");
        assert!(
            status(&world)["hosts"]
                .as_array()
                .unwrap()
                .iter()
                .all(|it| it["enabled"] == false)
        );
    }
}

#[test]
fn later_edits_stay_when_ours_are_taken_out() {
    let world = with_hosts();
    let (claude, codex) = (
        world.home.join(".claude/settings.json"),
        world.home.join(".codex/config.toml"),
    );
    enable(&world, "claude codex");

    let mut settings: Value = serde_json::from_str(&read(&claude)).unwrap();
    assert_eq!(
        settings["env"]["AGENT_SYSTEM_USUAL_CLAUDE_ENV_FILE"],
        "/my/file"
    );
    settings["theme"] = "dark".into();
    settings["sandbox"]["enabled"] = true.into();
    write(&claude, settings.to_string());
    write(
        &codex,
        read(&codex) + "[hooks.state.x]\ntrusted_hash = 'sha256:1'\n",
    );
    // A second `enable` must not take those edits, or its own, for the original.
    enable(&world, "claude codex --preset reviewer");
    world.cli(&world.home, "disable").finish().ok();

    assert_eq!(
        serde_json::from_str::<Value>(&read(&claude)).unwrap(),
        json!({
            "env": {"CLAUDE_ENV_FILE": "/my/file"},
            "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]},
            "sandbox": {"enabled": true},
            "theme": "dark",
        })
    );
    let left = read(&codex);
    for kept in [
        "# mine",
        "# the best",
        "/my/env",
        "'/data', # big",
        "trusted_hash",
    ] {
        assert!(left.contains(kept), "{kept}: {left}");
    }
    assert!(
        !left.contains("AGENT_SYSTEM") && !left.contains(world.state.to_str().unwrap()),
        "{left}"
    );
    assert!(!world.home.join(".codex/hooks.json").exists());
}

#[test]
fn a_key_in_the_settings_is_not_copied_and_another_profile_stays_enabled() {
    let world = World::new();
    let (first, second) = (
        world.home.join(".claude/settings.json"),
        world.home.join("work/settings.json"),
    );
    let settings = format!(r#"{{"env":{{"TOKEN":"{OPERATOR_TOKEN}","KEY":"made\/up-k3y-0001"}}}}"#);
    write(&first, &settings);

    enable(&world, "claude");
    let mut again = world.cli(&world.home, "enable claude --yes");
    again
        .env("CLAUDE_CONFIG_DIR", world.home.join("work"))
        .finish()
        .ok();

    assert!(read(&first).contains("hook claude") && read(&second).contains("hook claude"));
    world.assert_not_stored(OPERATOR_TOKEN);
    world.assert_not_stored("k3y-0001");
    world.cli(&world.home, "disable").finish().ok();
    assert_eq!((read(&first), second.exists()), (settings, false));
}

#[test]
fn our_settings_are_known_again_once_the_state_has_moved_or_gone() {
    for enables_again in [true, false] {
        let mut world = with_hosts();
        enable(&world, "claude codex");
        world.set("AGENT_SYSTEM_HOME", world.root.join("moved"));

        if enables_again {
            enable(&world, "claude codex");
            assert!(!read(world.home.join(".claude/settings.json")).contains("/state/"));
        }
        world.cli(&world.home, "disable").finish().ok();

        let left = read(world.home.join(".claude/settings.json"))
            + &read(world.home.join(".codex/config.toml"));
        assert!(
            left.contains("/my/file") && left.contains("/my/env"),
            "{left}"
        );
        for ours in ["/state/", "/moved/", "AGENT_SYSTEM", "SHLVL", "sandbox\""] {
            assert!(!left.contains(ours), "{ours}: {left}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_stops_enable_before_anything_changes() {
    let world = with_hosts();
    for (content, cause) in [
        (
            &b"api_key = 'sk-secret\n"[..],
            "is not valid TOML (at line 1)",
        ),
        (b"shell_environment_policy = 1", "in another shape"),
        (b"\xff\xfem\0", "is not UTF-8"),
    ] {
        write(world.home.join(".codex/config.toml"), content);
        let before = everything(&world);

        let refused = world.cli(&world.home, "enable claude codex --yes").finish();

        refused.code(78).says(cause).hides("sk-secret");
        assert_eq!(everything(&world), before);
    }
}

#[test]
fn it_asks_on_a_terminal_and_changes_nothing_without_a_yes() {
    let world = with_hosts();
    world.log_operator_in("github.com");
    let before = everything(&world);

    world
        .cli(&world.home, "enable")
        .finish()
        .code(2)
        .says("--yes");
    on_terminal(world.cli(&world.home, "enable"), "\n\nn\n")
        .code(1)
        .says(".claude/settings.json");
    world
        .session(&world.home, "", "agent-system enable --yes")
        .finish()
        .code(77)
        .says("is for the operator");
    assert_eq!(everything(&world), before);

    on_terminal(world.cli(&world.home, "enable"), "\nboss\ncontributor\ny\n").ok();
    let hosts = status(&world)["hosts"].clone();
    assert_eq!(hosts.as_array().unwrap().len(), 5, "{hosts}");
    assert!(
        hosts[0]["guarded"]
            .as_str()
            .unwrap()
            .contains("YOUR OWN login, and the preset contributor"),
        "{hosts}"
    );

    world
        .cli(&world.home, "hook claude --install")
        .finish()
        .ok()
        .says("the preset contributor");
}

#[test]
fn a_launcher_starts_a_session_for_an_agent_and_none_to_manage_the_host() {
    let world = with_hosts();
    let work = world.repository("work");
    enable(&world, "gemini");

    assert_eq!(world.sh(&work, "gemini -p hi"), "real -p hi [session]");
    assert_eq!(world.sh(&work, "gemini mcp list"), "real mcp list []");
    assert_eq!(
        world.sh(&work, "agent-system run -- gemini -p hi"),
        "real -p hi [session]"
    );
    assert_eq!(
        world.sh(
            &work,
            "git --version >/dev/null; echo [$AGENT_SYSTEM_SESSION]"
        ),
        "[]"
    );
}

#[test]
fn a_wrapper_with_a_hosts_name_leads_to_the_real_one_and_a_loop_ends() {
    let mut world = with_hosts();
    let wrappers = world.folder("wrappers");
    script(
        wrappers.join("gemini"),
        r#"exec agent-system run --preset contributor -- gemini "$@""#,
    );
    let hosts = world.root.join("hosts");
    world.set(
        "PATH",
        format!(
            "{}:{}:{}:/usr/bin:/bin",
            world.bin.display(),
            wrappers.display(),
            hosts.display()
        ),
    );

    assert_eq!(
        world.sh(&world.home, "gemini -p hi"),
        "real -p hi [session]"
    );

    fs::remove_file(hosts.join("gemini")).unwrap();
    let looped = world.cli(&world.home, "run -- gemini").finish();
    looped.code(126).says("leads back to agent-system");
}

#[test]
fn cursors_cli_is_known_under_its_other_name() {
    let world = World::new();
    script(world.root.join("cursor/cursor-agent"), "true");
    std::os::unix::fs::symlink(
        world.root.join("cursor/cursor-agent"),
        world.bin.join("agent"),
    )
    .unwrap();

    world
        .cli(&world.home, "run -- agent")
        .finish()
        .ok()
        .says("enable cursor");
}

#[test]
#[ignore = "needs gh"]
fn doctor_is_green_after_enable_and_red_once_a_setting_is_gone() {
    let (world, _github, work) = newcomer();
    script(world.bin.join("claude"), "");
    script(world.bin.join("codex"), "");
    enable(&world, "--as-me");

    world.cli(&work, "doctor").finish().ok();

    write(world.home.join(".claude/settings.json"), "{}");
    world
        .cli(&work, "doctor")
        .finish()
        .code(1)
        .says("no longer has all of our settings");
    world
        .cli(&work, "status")
        .finish()
        .ok()
        .says("no longer has all of our settings");
}
