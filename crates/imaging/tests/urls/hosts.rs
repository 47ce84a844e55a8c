//! Which hosts and addresses a source may have.

use coldgate_imaging::{Dialect, Hosts, Origin, Rejection, Remote};

use crate::support::{Location, escaped};

fn hosts(names: &str, private: bool) -> Hosts {
    let mut hosts = Hosts::default();
    names.split_whitespace().for_each(|name| hosts.allow(name, private).unwrap());
    hosts
}

fn remote(hosts: &Hosts, url: &str) -> Result<Remote, Rejection> {
    let mut location = Location::new(Dialect::Keenpix);
    location.grammar.hosts = hosts.clone();
    match location.read(format!("/img/{}", escaped(url)))?.origin {
        Origin::Remote(remote) => Ok(remote),
        other => panic!("{url}: {other:?}"),
    }
}

fn status(hosts: &Hosts, host: &str) -> u16 {
    remote(hosts, &format!("https://{host}/a.jpg")).map_or_else(|rejection| rejection.status, |_| 200)
}

#[test]
fn a_name_allows_itself_and_its_subdomains() {
    for name in ["example.com", "*.example.com", ".Example.COM."] {
        let hosts = hosts(name, false);
        for (expected, names) in [
            (200, "example.com EXAMPLE.com. a.b_c.example.com:8443"),
            (
                403,
                "badexample.com example.com.example.org com example.org#.example.com example.org?.example.com",
            ),
            (
                400,
                "example.com@example.org me:pw@example.com a..example.com .example.com example.com:0 example.com:x",
            ),
        ] {
            names.split(' ').for_each(|host| assert_eq!(status(&hosts, host), expected, "{name}: {host}"));
        }
    }
    assert_eq!(status(&Hosts::default(), "example.com"), 403);
    assert_eq!(status(&hosts("bücher.example", false), "www.xn--bcher-kva.example"), 200);
    assert_eq!(status(&hosts("xn--bcher-kva.example", false), "BÜCHER.example"), 200);
    for name in [
        "",
        "*",
        "*.",
        "a.*.com",
        "https://example.com",
        "example.com:80",
        "example.com/a",
        "a b",
        "10.0.0.0/8",
    ] {
        assert!(Hosts::default().allow(name, false).unwrap_err().contains(&format!("\"{name}\"")));
    }
}

#[test]
fn a_remote_gives_what_a_request_needs() {
    let hosts = hosts("example.com ::1", true);
    let named = remote(&hosts, "HTTPS://CDN.Example.com.:443/é b.jpg?v=a b#top").unwrap();
    assert_eq!(named.to_string(), "https://cdn.example.com/%C3%A9%20b.jpg?v=a%20b");
    assert_eq!(
        (named.is_tls(), named.host(), named.ip(), named.port()),
        (true, "cdn.example.com", None, 443)
    );
    assert_eq!((named.authority(), named.target()), ("cdn.example.com", "/%C3%A9%20b.jpg?v=a%20b"));

    let literal = remote(&hosts, "http://[0::1]:8080").unwrap();
    assert_eq!(
        (literal.is_tls(), literal.host(), literal.ip(), literal.port()),
        (false, "::1", "::1".parse().ok(), 8080)
    );
    assert_eq!((literal.authority(), literal.target()), ("[::1]:8080", "/"));

    let is_same = |url| named.has_same_origin(&remote(&hosts, url).unwrap());
    assert!(is_same("https://cdn.example.com/other"));
    assert!(
        !["http://cdn.example.com/", "https://cdn.example.com:444/", "https://example.com/"]
            .into_iter()
            .any(is_same)
    );
}

#[test]
fn only_public_unicast_addresses_are_used_without_private() {
    let public = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.1.0 \
                  198.20.0.0 223.255.255.255 2606:4700::1 2001:200::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101::";
    let not_public = "0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.0 100.127.255.255 127.9.9.9 169.254.0.1 172.16.0.0 172.31.255.255 \
                      192.0.0.8 192.0.2.1 192.168.1.1 198.19.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 \
                      :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 \
                      2001:db8::1 2002:a00:1:: 2606:4700::5efe:10.0.0.1 3fff::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
    let mut hosts = hosts("example.com", false);
    hosts.allow("lan.example.com", true).unwrap();
    let [open, lan] =
        ["https://example.com/", "https://a.lan.example.com/"].map(|url| remote(&hosts, url).unwrap());
    for (addresses, expected) in [(public, true), (not_public, false)] {
        for address in addresses.split_whitespace() {
            assert_eq!(open.may_connect(address.parse().unwrap()), expected, "{address}");
            assert!(lan.may_connect(address.parse().unwrap()));
        }
    }
}

#[test]
fn a_literal_address_is_judged_at_once_however_it_is_spelt() {
    for host in ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "[::1]"] {
        assert_eq!(status(&hosts("127.0.0.1 [::1]", false), host), 403, "{host}");
        assert_eq!(status(&hosts("127.0.0.1 [::1]", true), host), 200, "{host}");
    }
    assert_eq!(status(&hosts("127.0.0.1", true), "127.0.0.2"), 403);
    assert_eq!(status(&hosts("1.1.1.1", false), "1.1.1.1:81"), 200);
}

#[test]
fn a_redirect_is_checked_like_the_first_url() {
    let mut hosts = hosts("example.com 10.0.0.1", false);
    hosts.allow("lan.example.org", true).unwrap();
    let from = remote(&hosts, "https://lan.example.org/a/b.jpg?v=1").unwrap();
    let follow = |location: &str| hosts.follow(&from, location.as_bytes());
    for (location, expected) in [
        ("c d.jpg#top", "https://lan.example.org/a/c%20d.jpg"),
        ("../c.jpg?v=2", "https://lan.example.org/c.jpg?v=2"),
        ("//example.com/c.jpg", "https://example.com/c.jpg"),
    ] {
        assert_eq!(follow(location).unwrap().to_string(), expected);
    }
    assert!(!follow("http://example.com/").unwrap().may_connect([10, 0, 0, 1].into()));
    for (location, status) in [
        ("https://example.org/", 403),
        ("http://10.0.0.1/", 403),
        ("https://me@example.com/", 502),
        ("ftp://example.com/a", 502),
        ("/a\rb", 502),
        ("/a%2f..%2fb", 502),
        ("", 502),
    ] {
        assert_eq!(follow(location).unwrap_err().status, status, "{location}");
    }
}
