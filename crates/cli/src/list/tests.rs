use std::io::Write;

use clap::Parser;

use super::*;

#[derive(Parser)]
struct Nowhere {
    #[command(flatten)]
    server: Server,
}

fn try_read(bytes: &[u8], base: Option<&str>) -> Result<(Vec<Entry>, Vec<String>), Failure> {
    let mut list = List::new(base.map(|base| base.parse().unwrap()), &[]);
    list.read("list", bytes, None, &Nowhere::parse_from([""]).server).map(|()| list.finish())
}

/// The URLs without `https://s.test`, and the notes.
fn read(bytes: impl AsRef<[u8]>) -> (String, String) {
    let (entries, notes) = try_read(bytes.as_ref(), Some("https://s.test/img")).unwrap();
    let urls: Vec<_> = entries.iter().map(|entry| entry.url.trim_start_matches("https://s.test")).collect();
    (urls.join(" "), notes.join("\n"))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let (a, b) = ("https://s.test/img/caf\u{e9} 1.jpg?crop=1,2,3,4&w=9", "/img/b.jpg");
    let utf16: Vec<u8> =
        format!("\u{feff}{a}\r\n{b}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}# mine\r\n\r\n  {a}\u{a0}\r\n{b}#top  # the second\r\n{b}"),
        format!("{a}\r{b}\r"),
        format!("\"{a}\",Shoe\n{b},,\n,,\n"),
        format!("My list\n\nid;url;name\n1;{a};x\n2;\"{b}\";\"y;z\"\n"),
        format!("url,name\n\"{a}\",x\n{b},y\n"),
        format!("{a}\t12\n\t{b}\t\n"),
        format!("     12 {a}\n      1 {b}\n"),
        format!("[\n  \"{a}\",\n  \"{b}\"\n]\n"),
        format!("[\"{a}\", \"{b}\"]"),
        format!("<{}>\n./b.jpg\n", a.replace('&', "&amp;")),
    ];
    let joined = [gzip(format!("{a}\n").as_bytes()), gzip(b.as_bytes())].concat();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, joined]) {
        let wanted = "/img/caf%C3%A9%201.jpg?crop=1,2,3,4&w=9 /img/b.jpg";
        assert_eq!(read(&bytes).0, wanted, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn what_is_left_out_is_named() {
    let (urls, notes) = read(b"/a.jpg\nwhat\n/caf\xe9.jpg\nftp://s.test/b.jpg\nhttps://me:pw@s.test/\n");
    assert_eq!(urls, "/a.jpg");
    for words in ["2 items with no URL, such as line 2 of list", "UTF-8, such as line 3", "password"] {
        assert!(notes.contains(words), "{notes}");
    }
    assert!(matches!(try_read(b"\n/a.jpg", None), Err(Failure::Usage(text)) if text.contains("line 2")));
}

#[test]
fn a_log_gives_the_reads_that_could_succeed_and_never_a_host() {
    let line = |request: &str, status| {
        format!(
            "::1 - - [02/Jan/2027:10:00:00 +0000] \"{request}\" {status} 5 \"https://r.test/x.jpg\" \"UA\"\n"
        )
    };
    let log = [
        line("x;https://other.test/d.jpg;", 400),
        line("GET /a.jpg?w=1 HTTP/1.1", 200),
        line("POST /form HTTP/1.1", 200),
        line("GET /gone.jpg HTTP/2.0", 404),
        line("GET /logout HTTP/2.0", 302),
        line("HEAD /\\xC3\\xA9.jpg HTTP/2.0", 503),
        line("GET http://other.test/b.jpg HTTP/1.1", 200),
        line("GET //other.test/c.jpg HTTP/1.1", 200),
        line("\\x16\\x03\\x01", 400),
        r#"{"request_method":"GET","uri":"/d.jpg","args":"w=2","status":"200"}"#.to_owned() + "\n",
        r#"{"request":"GET /no.jpg HTTP/1.1","status":404}"#.to_owned() + "\n",
        r#"{"log":"::1 - - [x] \"GET /e.jpg?w=1\u0026h=2 HTTP/1.1\" 200 5\n"}"#.to_owned() + "\n",
        "#Fields: date cs-method cs-uri-stem sc-status cs-uri-query\n2027-01-02\tGET\t/f.jpg\t200\tw=3\n"
            .into(),
    ];
    let wanted = "/a.jpg?w=1 /%C3%A9.jpg /b.jpg //other.test/c.jpg /d.jpg?w=2 /e.jpg?w=1&h=2 /f.jpg?w=3";
    assert_eq!(read(log.concat()).0, wanted);
}

#[test]
fn a_sitemap_gives_its_pages_and_images_at_its_own_host() {
    let sitemap = r#"
        <?xml version="1.0"?><!-- mine --><urlset xmlns:i="x"><url><loc> https://s.test/page </loc>
        <i:image><i:loc>https://s.test/a?w=1&amp;h=2&q=3&#38;v=4</i:loc></i:image>
        <i:image><i:loc><![CDATA[https://s.test/b?w=1&h=2]]></i:loc><i:title>/c.jpg</i:title></i:image>
        <i:image><i:loc>https://other.test/c.jpg</i:loc></i:image></url></urlset>"#;
    let (entries, notes) = try_read(&gzip(sitemap.as_bytes()), None).unwrap();
    let found: Vec<_> = entries.iter().map(|entry| (urls::split(&entry.url).1, entry.kind)).collect();
    assert_eq!(
        found,
        [("/page", Kind::Found), ("/a?w=1&h=2&q=3&v=4", Kind::Image), ("/b?w=1&h=2", Kind::Image)]
    );
    assert!(notes[0].contains("https://other.test/c.jpg"));
    for (text, words) in [("<!doctype html><html>", "not a sitemap"), ("<urlset><url>", "cut off")] {
        assert!(matches!(try_read(text.as_bytes(), None), Err(Failure::File(text)) if text.contains(words)));
    }
}

#[test]
fn a_title_is_no_header() {
    let urls = "/img/a,b.png /c.jpg?crop=1,2,3,4&w=4 /d.jpg?ar=4,3&w=4 /w_9,h_9/e.jpg /f;v=1.jpg";
    for title in
        ["Spring sale, 2027", "Sale,2027", "Spring,summer", "Landing page, new", "Sale; new", "A | B"]
    {
        assert_eq!(read(format!("{title}\n{}", urls.replace(' ', "\n"))).0, urls, "{title}");
    }
    assert_eq!(
        read("Spring sale, 2027\n/a?ar=4,3\nb.png?crop=1,2,3,4").0,
        "/a?ar=4,3 /img/b.png?crop=1,2,3,4"
    );
    for table in [
        "url,n\n/a,b.png",
        "Adresse;Titel\n/a;x",
        "Image URL, n\n/a,1",
        "Bild, Titel\n/a, x",
        "Page,2027\n/a,1",
    ] {
        assert!(read(table).0.split(' ').eq(["/a"]), "{table}");
    }
}

#[test]
fn a_bullet_needs_a_space() {
    let (urls, _) = read("-a.png\n- b.png\n* /c.png\n--d.png\n- -e.png\n*f.png\n\u{2022}\tg.png");
    assert_eq!(urls, "/img/-a.png /img/b.png /c.png /img/--d.png /img/-e.png /img/*f.png /img/g.png");
}
