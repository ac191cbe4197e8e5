//! The debugger's answers about a session, from a terminal.

use serde_json::Value;

use crate::support::*;

#[test]
fn a_session_is_listed_printed_and_followed_back() {
    let daemon = Daemon::start();
    let path = daemon.session(squares());
    let id = path.rsplit('/').next().unwrap();
    let said = |arguments: &[&str]| succeed(&mut daemon.command(arguments));

    let listed: Value = serde_json::from_str(&said(&["sessions", "--json"])).unwrap();
    assert_eq!(listed["sessions"][0]["id"].to_string(), id);
    assert!(said(&["sessions"]).lines().nth(1).unwrap().contains("squares"));
    assert_eq!(
        said(&["why", id, "out[9]"]),
        "out[9] = 81
  squares.cu:4 in squares, pass 1, thread 1 of block (2,0,0)
  | out[i] = square; // @store
  from square = 81, i = 9
square = 81
  squares.cu:3 in squares, pass 1, thread 1 of block (2,0,0)
  | int square = in[i] * in[i];
  from in[9] = 9, i = 9
in[9] = 9
  in memory at the launch
"
    );

    let export = daemon.data().join("squares.lanewise");
    said(&["export", id, "-o", export.to_str().unwrap()]);
    for session in [id, export.to_str().unwrap()] {
        let table = said(&["print", session, "store", "square", "--block", "3", "--engine", "sim", "--format", "csv"]);
        assert_eq!(table, "thread,square\n0,144\n1,169\n2,196\n3,225\n");
    }
}
