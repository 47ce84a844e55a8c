//! Runs the built command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// An empty directory for one test.
fn scratch(name: &str) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&dir);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// The exit status and the messages.
fn coldgate(dir: &Path, arguments: &str) -> (i32, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_coldgate")).current_dir(dir).args(arguments.split(' ')).output();
    let output = output.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_samples_transform_to_their_upright_sizes() {
    let dir = scratch("samples");
    assert_eq!(coldgate(&dir, "samples new").0, 0);
    for (name, size) in [
        ("landscape.jpg", (3000, 2000)),
        ("portrait.jpg", (1200, 1800)),
        ("badge.png", (800, 800)),
        ("pattern.webp", (1600, 1200)),
        ("chart.gif", (960, 600)),
    ] {
        assert_eq!(coldgate(&dir, &format!("transform new/{name} -o out.png")).0, 0);
        assert_eq!(image::image_dimensions(dir.join("out.png")).unwrap(), size, "{name}");
    }
}

#[test]
fn the_status_and_message_say_what_happened() {
    let dir = scratch("statuses");
    image::RgbImage::new(8, 8).save(dir.join("in.png")).unwrap();
    fs::write(dir.join("page.jpg"), "<html>").unwrap();
    for (arguments, status, words) in [
        ("in.png ?w=4 -o out.jpg", 0, "image/jpeg"),
        ("in.png fmt=auto -o out.jpg", 0, "image/jpeg"),
        ("in.png fmt=webp -o no.jpg", 2, "result is webp"),
        ("in.png -o no.svg", 2, "says svg"),
        ("in.png -o no.BMP", 2, "cannot write .bmp"),
        ("in.png -o out.jfif", 0, "image/jpeg"),
        ("in.png fmt=webp -o out.tmp", 0, "image/webp"),
        ("in.png w=4 -o out --accept image/avif", 0, "image/avif"),
        ("in.png w=4 -o out.webp --effort small --quality webp=50", 0, "image/webp"),
        ("in.png w=4 -o out --quality png=50", 2, "no quality"),
        ("in.png w=4 -o - --json", 2, "cannot both"),
        ("in.png w=0 -o out", 2, "for w:"),
        ("in.png width=4 -o out", 2, "not an image option: width=4"),
        ("missing.png -o out", 1, "missing.png: "),
        ("page.jpg -o out", 1, "is HTML"),
        ("in.png -o nowhere/out", 1, "nowhere/out: "),
    ] {
        let (got, message) = coldgate(&dir, &format!("transform {arguments}"));
        assert!(got == status && message.contains(words), "{arguments}: {got}, {message}");
    }
    assert!(["no.jpg", "no.svg", "no.BMP"].iter().all(|name| !dir.join(name).exists()));
}

#[test]
fn the_manual_page_has_each_subcommand_and_its_options() {
    let output = Command::new(env!("CARGO_BIN_EXE_coldgate")).arg("manual").output().unwrap();
    let page = String::from_utf8(output.stdout).unwrap();
    for words in [".TH COLDGATE 1", ".SS transform", r"\-\-accept", ".SS samples", "2 for a mistake"] {
        assert!(page.contains(words), "{words} is not in {page}");
    }
    assert_eq!(page.matches(".SH SYNOPSIS").count(), 1);
}

#[test]
fn json_tells_of_a_result_or_of_a_failure() {
    let dir = scratch("json");
    image::RgbImage::new(8, 8).save(dir.join("in.png")).unwrap();
    let json = |arguments: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_coldgate")).current_dir(&dir).args(arguments).output();
        serde_json::from_slice::<serde_json::Value>(&output.unwrap().stdout).unwrap()
    };
    let result = json(&["transform", "in.png", "w=4", "--json"]);
    assert_eq!(result["output"], "in.w4.png");
    assert_eq!(result["bytes_out"], fs::metadata(dir.join("in.w4.png")).unwrap().len());
    assert_eq!(json(&["--json", "transform", "missing.png"])["exit_status"], 1);
    for (arguments, words) in [
        (&["--json", "transform"][..], "<FILE>"),
        (&["load", "nonsense", "--json"], "nonsense"),
        (&["plan", "--bogus", "--json"], "--bogus"),
        (&["--json"], "subcommand"),
    ] {
        let failure = json(arguments);
        assert!(
            failure["exit_status"] == 2 && failure["error"].as_str().unwrap().contains(words),
            "{failure}"
        );
    }
}

#[test]
fn completions_know_each_subcommands_options() {
    for shell in ["bash", "zsh", "fish"] {
        let output = Command::new(env!("CARGO_BIN_EXE_coldgate")).args(["completions", shell]).output();
        let script = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(script.contains("prewarm") && script.contains("max-wait"), "{shell}");
    }
}
