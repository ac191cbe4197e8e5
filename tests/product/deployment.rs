//! Settings, TLS, proxies and metrics.

use serde_json::json;

use crate::support::*;

#[test]
fn a_wrong_setting_or_a_second_daemon_stops_the_start() {
    let daemon = Daemon::start();
    let config = daemon.folder.path().join("config.toml");
    let refusal = |text: &str| {
        std::fs::write(&config, text).unwrap();
        run(daemon.command(&["serve", "--listen", "127.0.0.1:0", "--config"]).arg(&config)).2
    };
    assert!(refusal("run_second = 5").contains("did you mean `run_seconds`?"));
    assert!(refusal("run_seconds = 'long'").contains("run_seconds: invalid type"));
    assert!(refusal("\u{feff}run_seconds = 5\r\n").contains("another daemon is serving"));
}

#[test]
fn behind_a_proxy_links_and_cookies_have_its_prefix() {
    let daemon = Daemon::with(&[("LANEWISE_PUBLIC_URL", "https://gpu.example.org/tools/lanewise/")]);
    assert!(daemon.url.ends_with("/tools/lanewise"));
    let landing = daemon.fetch("GET", &format!("/?token={TOKEN}"), b"").unwrap();
    assert_eq!(landing.headers["location"], "/tools/lanewise/");
    let (cookie, attributes) = landing.headers["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(attributes.contains("Secure") && attributes.contains("Path=/tools/lanewise"));
    let mut stripped = daemon.with_headers(&[("Cookie", cookie), ("Origin", "https://gpu.example.org")]);
    stripped.url = stripped.url.replace("/tools/lanewise", "");
    assert_eq!(daemon.get(&stripped.session(squares()))["kernel"], "squares");
}

#[test]
fn tls_works_directly() {
    if !has_programs(&["openssl"]) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [certificate, key] = certificate_in(folder.path());
    let daemon = Daemon::with(&[("LANEWISE_TLS_CERTIFICATE", &certificate), ("LANEWISE_TLS_KEY", &key)]);
    let mut debug = daemon.command(&["debug", "--engine", "sim", "examples/matmul/launch.toml"]);
    assert_eq!(run(&mut debug).0, 2, "nobody vouches for the certificate");
    assert!(succeed(debug.env("SSL_CERT_FILE", certificate)).starts_with("https://127.0.0.1"));
}

#[test]
fn metrics_count_requests_by_route() {
    let daemon = Daemon::start();
    daemon.post(&format!("{}/locate", daemon.session(squares())), json!({ "line": 3 }));
    let metrics = String::from_utf8(daemon.fetch("GET", "/metrics", b"").unwrap().bytes).unwrap();
    let line = r#"lanewise_request_seconds_count{route="/api/v1/sessions/{session}/locate",status="200"} 1"#;
    assert!(metrics.contains(line) && metrics.contains("lanewise_device_jobs{device=\"sim\"} 0"), "{metrics}");
}

#[test]
fn the_walk_throughs_in_the_docs_print_what_they_say() {
    let page = std::fs::read_to_string(repository().join("docs/how-to/script-the-api.md")).unwrap();
    let blocks: Vec<(&str, &str)> =
        page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
    for (language, program) in [("sh", "bash"), ("python", "python3")] {
        if !has_programs(&[program, "curl", "jq"]) {
            continue;
        }
        let daemon = Daemon::start();
        let at = blocks.iter().position(|block| block.0 == language).unwrap();
        let mut script = command(program);
        script
            .args(["-c", blocks[at].1])
            .env("LANEWISE_URL", &daemon.url)
            .env("LANEWISE_TOKEN", TOKEN)
            .env("no_proxy", "*");
        assert_eq!(succeed(&mut script), blocks[at + 1].1);
    }
}
