//! The daemon behind a real nginx that ends TLS and strips a path prefix, set up as the manual says.

use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::support::*;

/// Only root has its folder on the path.
const NGINX: &str = "/usr/sbin/nginx";

/// The manual's own `location`, in a server on loopback.
fn start_nginx(daemon: &Daemon, port: u16, [certificate, key]: &[String; 2]) -> Process {
    let manual = std::fs::read_to_string(repository().join("docs/how-to/run-a-daemon.md")).unwrap();
    let location = manual.split_once("```nginx\n").unwrap().1.split_once("```").unwrap().0;
    let location = location.replace("http://127.0.0.1:7432", daemon.url.trim_end_matches("/lanewise"));
    let folder = daemon.folder.path().display();
    let temporaries = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {folder}/{kind};"))
        .concat();
    let settings = format!(
        "daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
         http {{ access_log off; {temporaries}
                 server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key}; {location} }} }}"
    );
    let file = daemon.folder.path().join("nginx.conf");
    std::fs::write(&file, settings).unwrap();
    let mut nginx = Process(command(NGINX).args(["-e", "stderr", "-c"]).arg(file).spawn().unwrap());
    eventually("nginx", || {
        assert!(nginx.0.try_wait().unwrap().is_none(), "nginx ended");
        TcpStream::connect(("127.0.0.1", port)).ok()
    });
    nginx
}

#[test]
fn commands_links_cookies_uploads_and_sockets_work_through_nginx_with_tls() {
    if !has_programs(&[NGINX, "openssl", "curl"]) {
        return;
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let origin = format!("https://127.0.0.1:{port}");
    let public_url = format!("{origin}/lanewise");
    let daemon = Daemon::with(&[("LANEWISE_PUBLIC_URL", &public_url)]);
    let tls = certificate_in(daemon.folder.path());
    let _nginx = start_nginx(&daemon, port, &tls);
    let through_proxy = |arguments: &[&str]| {
        let mut command = daemon.command(arguments);
        succeed(command.env("LANEWISE_URL", &public_url).env("SSL_CERT_FILE", &tls[0]))
    };
    let jar = daemon.folder.path().join("cookies");
    let browser = |arguments: &[&str]| {
        let mut curl = command("curl");
        curl.args(["-sSLi", "--noproxy", "*", "--cacert", &tls[0], "--cookie"]).arg(&jar).arg("--cookie-jar").arg(&jar);
        run(curl.args(arguments)).1
    };

    // The link has the public address even where the command did not use it.
    let link =
        succeed(daemon.command(&["debug", "--engine", "sim", "examples/blur/launch.toml"]).env_remove("LANEWISE_URL"));
    assert!(link.starts_with(&format!("{public_url}/sessions/1?token=")), "{link}");
    let page = browser(&[link.trim()]);
    assert!(page.contains("Secure") && page.contains(r#"<base href="/lanewise/""#), "{page}");

    let watches = format!("{public_url}/api/v1/sessions/1/watches");
    let watch_from =
        |origin: &str| browser(&[&watches, "-H", &format!("Origin: {origin}"), "--json", r#"{"expression": "t"}"#]);
    assert!(watch_from(&origin).starts_with("HTTP/1.1 200"));
    assert!(watch_from("https://127.0.0.1:1").starts_with("HTTP/1.1 403"));

    let upgrade = [
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
    ];
    let mut socket = command("curl");
    socket
        .args(["-sN", "--noproxy", "*", "--cacert", &tls[0], "--cookie"])
        .arg(&jar)
        .args(["-H", &format!("Origin: {origin}")]);
    socket.args(upgrade.iter().flat_map(|header| ["-H", header])).arg(format!("{public_url}/api/v1/events?session=1"));
    let frames = daemon.folder.path().join("frames");
    let _socket = Process(socket.stdout(std::fs::File::create(&frames).unwrap()).spawn().unwrap());
    let hear = |words: &str| {
        eventually(words, || String::from_utf8_lossy(&std::fs::read(&frames).unwrap()).contains(words).then_some(()))
    };
    hear(r#""type":"hello""#);
    daemon.call("DELETE", "/sessions/1/watches/1", Value::Null).ok();
    hear(r#""what":"watches""#);

    // It is larger than nginx takes by default.
    let mut large = squares();
    large["launch"]["args"]["in"] = serde_json::json!({ "len": 1_000_000, "random": 1, "max": i32::MAX });
    daemon.session(large);
    let file = daemon.folder.path().join("large.lanewise").display().to_string();
    through_proxy(&["export", "2", "--output", &file]);
    assert_eq!(through_proxy(&["import", &file]), format!("{public_url}/sessions/3\n"));

    browser(&[through_proxy(&["sign-in"]).trim()]);
    assert!(browser(&[&format!("{public_url}/api/v1/me")]).contains(r#""name":"admin""#));
}
