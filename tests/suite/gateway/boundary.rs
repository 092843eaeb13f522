//! What makes the gateway a boundary.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::scene::{Gateway, Scene};
use crate::support::*;

fn connection(gateway: &Gateway) -> TcpStream {
    TcpStream::connect(format!(
        "127.0.0.1:{}",
        gateway.variable("AGENT_SYSTEM_GATEWAY_PORT")
    ))
    .unwrap()
}

/// The first line of the answer to a `CONNECT`.
fn connect(gateway: &Gateway, target: &str, secret: &str) -> String {
    let mut stream = connection(gateway);
    let credential = STANDARD.encode(format!("agent:{secret}"));
    let request =
        format!("CONNECT {target} HTTP/1.1\r\nProxy-Authorization: Basic {credential}\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn the_token_is_in_no_answer_no_shared_file_and_no_request_to_another_host() {
    let scene = Scene::on(operators_machine(""), "--allow-host other.example");
    scene.github.route(|request| {
        let sent = request.header("authorization").unwrap_or("none");
        let to = request.path.strip_prefix("/to/");
        (to.is_some() || request.path.contains("echo")).then(|| Reply {
            status: if to.is_some() { 302 } else { 200 },
            headers: format!(
                "X-Echo: {sent}\r\nLocation: https://{}/echo\r\n",
                to.unwrap_or("")
            ),
            body: format!("sent {sent} {}", STANDARD.encode(sent)).into(),
        })
    });
    let basic = STANDARD.encode(format!("x-access-token:{AGENT_TOKEN}"));

    scene
        .curl("-i https://api.github.com/echo")
        .says("sent token ****")
        .hides(AGENT_TOKEN);
    let of_git = scene.curl("-i 'https://github.com/o/echo.git/info/refs?service=git-upload-pack'");
    of_git.says("sent Basic ****").hides(&basic[20..60]);
    for host in ["other.example", "codeload.github.com", "github.com"] {
        let words = format!(
            "--location-trusted -H \"Authorization: token $GH_TOKEN\" https://api.github.com/to/{host}"
        );
        scene.curl(&words).says("status 200");
        let followed = scene.github.take().pop().unwrap();
        assert_eq!((followed.host.as_str(), followed.login), (host, None));
    }

    for file in files_below(&scene.gateway.share)
        .iter()
        .filter(|it| it.is_file())
    {
        assert!(!read(file).contains(AGENT_TOKEN) && !read(file).contains("PRIVATE KEY"));
    }
    scene.world.assert_not_stored(AGENT_TOKEN);
    scene.world.assert_not_stored("PRIVATE KEY");
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn an_endpoint_that_hands_out_a_credential_is_refused_under_any_policy() {
    let scene = Scene::new("  policy: {admin: allow, unknown: allow, destructive: allow}\n");

    for words in [
        "-X POST repos/o/r/actions/runners/registration-token",
        "-X POST orgs/o/actions/runners/%67enerate-jitconfig",
        "-X POST app/installations/1/access_tokens",
        "-X POST app-manifests/code/conversions",
        "-X PATCH applications/id/token",
        "copilot_internal/v2/token",
        "repositories/1/secret-scanning/alerts",
        "graphql -f 'query={repository(owner:\"o\",name:\"r\"){a: tempCloneToken}}'",
    ] {
        scene
            .sh(&format!("gh api {words}"))
            .fails()
            .says("gh.token.show");
    }
    assert_eq!(scene.github.take_lines(), [""; 0]);

    scene
        .sh("gh api 'repos/o/r/secret-scanning/alerts?hide_secret=true'")
        .ok();
    scene.github.answer(
        "GET /repos/o/r",
        200,
        json!({"temp_clone_token": "AB12CD34", "name": "r"}),
    );
    scene
        .sh("gh api repos/o/r")
        .ok()
        .says("\"name\"")
        .hides("AB12CD34");
}

#[test]
#[ignore = "needs gh"]
fn only_a_client_with_the_secret_is_served_and_only_on_loopback() {
    let scene = Scene::new("");
    let secret = scene.gateway.variable("GH_TOKEN");

    assert!(
        scene
            .gateway
            .variable("HTTPS_PROXY")
            .contains("@127.0.0.1:")
    );
    for wrong in ["", &secret[1..], AGENT_TOKEN] {
        assert!(connect(&scene.gateway, "api.github.com:443", wrong).contains("407"));
    }
    assert!(connect(&scene.gateway, "api.github.com:443", secret).contains("200"));
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn it_tunnels_only_to_the_named_hosts_and_leaves_them_untouched() {
    let closed = Scene::new("");
    closed.curl("https://other.example/x").fails().says("403");
    closed
        .sh("gh api https://other.example/x")
        .fails()
        .says("`--allow-host other.example` would open one");
    assert!(read(&closed.gateway.output).contains("--allow-host other.example"));
    assert_eq!(closed.github.take_lines(), [""; 0]);

    let open = Scene::on(operators_machine(""), "--allow-host '*'");
    let mocks_own = format!("--cacert {}", open.github.certificate.display());
    open.curl(&format!(
        "{mocks_own} -H 'X-Own: 1' https://other.example/x"
    ))
    .ok();
    let sent = open.github.take().pop().unwrap();
    assert_eq!(
        (sent.header("x-own"), sent.header("authorization")),
        (Some("1"), None)
    );
    open.curl("-X DELETE https://API.github.com./repos/o/r -k")
        .says("gh.repo.delete");
}

#[test]
#[ignore = "needs gh"]
fn only_a_pattern_that_spells_it_out_leads_to_this_machine() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = format!("localhost:{}", service.local_addr().unwrap().port());
    let (mut world, _github, work) = operators_machine("");
    world.set("NO_PROXY", "localhost");

    for (pattern, status) in [("*:*", "502"), (target.as_str(), "200")] {
        let gateway = Gateway::start(&world, &work, &format!("--allow-host '{pattern}'"));
        let answer = connect(&gateway, &target, gateway.variable("GH_TOKEN"));
        assert!(answer.contains(status), "{pattern}: {answer}");
    }
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn the_operators_proxy_may_be_socks() {
    let (mut world, github, work) = operators_machine("");
    for name in ["HTTPS_PROXY", "https_proxy"] {
        world.set(name, github.proxy.replace("http:", "socks5:"));
    }
    let scene = Scene::on((world, github, work), "").with_clone();

    scene
        .in_clone("commit n.txt new; git push -q; gh api user")
        .ok()
        .says("bot");
}

#[test]
#[ignore = "needs gh openssl"]
fn each_gateway_has_an_authority_of_its_own_that_is_limited_to_githubs_names() {
    let (world, _github, work) = operators_machine("");
    let authority = || {
        let gateway = Gateway::start(&world, &work, "");
        world.sh(
            &gateway.share,
            &format!("{} x509 -in ca.pem -noout -text", tool("openssl").display()),
        )
    };

    let first = authority();

    let (_, limits) = first.split_once("Name Constraints: critical").unwrap();
    let limits: Vec<&str> = limits.split_whitespace().take(5).collect();
    assert_eq!(
        limits,
        [
            "Permitted:",
            "DNS:github.com",
            "DNS:githubusercontent.com",
            "Excluded:",
            "IP:0.0.0.0/0.0.0.0"
        ]
    );
    assert_ne!(first, authority());
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn nothing_that_the_box_can_write_is_run_or_believed() {
    let scene = Scene::new("").with_clone();
    let (marker, planted) = (scene.world.root.join("ran"), scene.inside.join("planted"));
    script(&planted, &format!("touch {}", marker.display()));
    // As if the workspace were mounted in the box.
    for key in [
        "core.fsmonitor",
        "core.sshCommand",
        "core.pager",
        "credential.helper",
        "filter.x.clean",
        "diff.external",
    ] {
        scene
            .world
            .real_git(&scene.work, &format!("config {key} {}", planted.display()));
    }
    for hook in ["pre-push", "reference-transaction", "post-index-change"] {
        symlink(&planted, scene.work.join(".git/hooks").join(hook)).unwrap();
    }
    write(scene.work.join(".gitattributes"), "* filter=x\n");
    scene.world.real_git(
        &scene.work,
        "config url.https://other.example/.insteadOf https://github.com/",
    );
    write(
        scene.work.join(".agent-system/agent.yaml"),
        format!("{BOT}  policy: {{destructive: allow}}\n"),
    );

    scene
        .in_clone("commit n.txt new; git push -q; gh api repos/o/r/issues -f title=t")
        .ok();
    scene
        .sh("gh api -X DELETE repos/o/r")
        .fails()
        .says("gh.repo.delete");

    assert!(!marker.exists());
    assert!(
        scene
            .github
            .take()
            .iter()
            .all(|it| it.host != "other.example")
    );
}

#[test]
#[ignore = "needs gh"]
fn links_in_the_shared_directory_are_not_followed_and_its_files_go_with_the_gateway() {
    let (world, _github, work) = operators_machine("");
    let (share, precious) = (world.folder("share"), world.home.join("precious"));
    write(&precious, "mine");
    for name in ["ca.pem", "gateway.sock"] {
        symlink(&precious, share.join(name)).unwrap();
    }

    let mut gateway = Gateway::start(&world, &work, "");
    let second = world
        .cli(&work, &format!("gateway --share {}", share.display()))
        .finish();
    second.code(78).says("another gateway");
    kill(Pid::from_raw(gateway.process.id() as i32), Signal::SIGTERM).unwrap();

    assert!(gateway.process.wait().unwrap().success());
    assert_eq!(read(&precious), "mine");
    assert_eq!(
        files_below(&share).len() + files_below(&world.state.join("gateway/running")).len(),
        0
    );
}

#[test]
#[ignore = "needs gh"]
fn it_does_not_start_without_a_token_nor_share_the_state() {
    let (world, _github, work) = operators_machine("");
    let start =
        |share: &std::path::Path| world.cli(&work, &format!("gateway --share {}", share.display()));

    start(&world.root)
        .finish()
        .code(2)
        .says("a box must not have");
    start(&world.root.join("share"))
        .env_remove("BOT_TOKEN")
        .finish()
        .code(78)
        .says("no token");
}

#[test]
#[ignore = "needs gh"]
fn a_client_past_the_limit_is_told_so_and_a_place_is_free_again() {
    let scene = Scene::new("");
    let secret = scene.gateway.variable("GH_TOKEN");

    let crowd: Vec<TcpStream> = (0..512).map(|_| connection(&scene.gateway)).collect();
    let turned_away = BufReader::new(connection(&scene.gateway)).lines().next();
    assert!(
        turned_away
            .unwrap()
            .unwrap()
            .contains("503 agent-system: the gateway has 512 clients")
    );

    drop(crowd);
    eventually(|| connect(&scene.gateway, "github.com:443", secret).contains("200"));
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_program_that_the_box_puts_on_the_operators_path_is_not_run() {
    let (mut world, github, work) = operators_machine("");
    let path = format!(
        "{}/.venv/bin:tools:{}:/usr/bin:/bin",
        work.display(),
        world.bin.display()
    );
    world.set("PATH", path);
    let scene = Scene::on((world, github, work), "").with_clone();
    let marker = scene.world.root.join("ran");
    for program in [".venv/bin/git", ".venv/bin/gh", "tools/git"] {
        script(
            scene.work.join(program),
            &format!("touch {}", marker.display()),
        );
    }

    scene.in_clone("commit n.txt new; git push -q").ok();

    assert!(!marker.exists());
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn the_box_can_neither_hide_a_dotenv_file_nor_have_another_read_nor_hold_a_write_up() {
    let (world, github, work) = operators_machine("");
    write(work.join("app/.env"), "API_KEY=k9Xq2LmZ7vB4nR8tW1yC\n");
    write(
        world.home.join("elsewhere"),
        "API_KEY=Zt5Hc8JwP3nV6yQ1sDfG\n",
    );
    let scene = Scene::on((world, github, work), "");
    scene.world.sh(
        &scene.work,
        "rm app/.env .git/index; mkfifo .git/index; ln -s ~/elsewhere .env",
    );
    let post = |title: &str| scene.sh(&format!("gh api repos/o/r/issues -f title={title}"));

    post("k9Xq2LmZ7vB4nR8tW1yC")
        .fails()
        .says("API_KEY from app/.env");
    post("Zt5Hc8JwP3nV6yQ1sDfG").ok();
}

#[test]
#[ignore = "needs gh"]
fn a_changed_origin_does_not_widen_the_next_gateway() {
    let (world, _github, work) = newcomer();
    let options = "--as-me --preset contributor";
    drop(Gateway::start(&world, &work, options));
    world.real_git(
        &work,
        "remote set-url origin https://github.com/o/other.git",
    );

    let refused = world
        .cli(&work, &format!("gateway --share ../share {options}"))
        .finish();

    let refused = refused.code(77).says("now o/other, and was o/r");
    std::fs::remove_file(word_after(&refused.stderr, "run: rm ")).unwrap();
    let accepted = Gateway::start(&world, &work, options);
    eventually(|| read(&accepted.output).contains("its repositories are: o/other"));
}
