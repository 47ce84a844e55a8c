use coldgate_telemetry::{Ask, Cause};

use crate::server::{Server, ask};

fn shown(path: &[u8], query: &str, options: &str) -> String {
    let mut server = Server::new();
    server.record(&Ask {
        query: query.as_bytes(),
        options: options.as_bytes(),
        ..ask(1, 1, Cause::Absent, path)
    });
    server.json()["hottest_keys"][0]["key"].as_str().unwrap().into()
}

#[test]
fn values_that_may_be_secret_are_left_out() {
    assert_eq!(shown(b"/a", "w=640&sig=s3cret&pin=12&v=3", ""), "shop/a?w=640&sig=…&pin=…&v=3");
    assert_eq!(shown(b"/a", "s3cret&czNjcmV0cw==&w=1;sig=s3c", ""), "shop/a?…&…&w=…");
    assert_eq!(
        shown(b"https://cdn/a.jpg?X-Amz-Signature=s3cret", "", "w=9&blur=2"),
        "https://cdn/a.jpg?X-Amz-Signature=…&w=9&blur=2"
    );
}

#[test]
fn any_bytes_make_a_short_visible_name() {
    assert_eq!(shown(b"/\xff\n\0\xe2\x80\xae<b>", "", ""), "shop/\u{fffd}\u{fffd}\u{fffd}\u{fffd}<b>");
    let long = shown(format!("/{}", "写真".repeat(5000)).as_bytes(), "", "");
    assert!(long.len() <= 256 && long.ends_with('…') && !long.contains('\u{fffd}'), "{long}");
}
