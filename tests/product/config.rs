//! Layered configuration.

use crate::support::*;

#[test]
fn later_layers_win_key_by_key_and_false_unsets() {
    let home = Home::new();
    home.config("cli.d/demo.toml", "model = 'user'");
    assert_eq!(home.turn("demo", "hi", &[])["model"], "user");
    home.write("work/over/cli.d/demo.toml", "model = 'folder'");
    assert_eq!(home.turn("demo", "hi", &["--config-dir", "over"])["model"], "folder");
    assert_eq!(home.turn("demo", "hi", &["--config-dir", "over", "--model", "flag"])["model"], "flag");
    home.write("work/over/cli.d/demo.toml", "model = false\nclassifier = false");
    let result = home.turn("demo", "demo:401", &["--config-dir", "over"]);
    assert_class(&result, "unknown");
    assert!(result["requested_model"].is_null());
}

#[test]
fn the_current_folder_never_chooses_what_runs() {
    let mut home = Home::new();
    home.write("work/config/cli.d/demo.toml", "command = ['false']");
    home.write("work/launcher/cli.d/demo.toml", "command = ['false']");
    home.executable("work/planted", "#!/bin/sh\necho from the repository");
    home.executable(".config/launcher/cli.d/planted", "#!/bin/sh\necho beside the profile");
    home.config("cli.d/relative.toml", "command = ['./planted']\nadapter = 'text'");
    home.config("cli.d/searched.toml", "command = ['planted']\nadapter = 'text'");
    home.set("XDG_CONFIG_HOME", ".").set("PATH", ".:/usr/bin:/bin");
    assert_class(&home.turn("demo", "hi", &[]), "ok");
    assert_eq!(home.turn("relative", "hi", &[])["text"], "beside the profile\n");
    assert_class(&home.turn("searched", "hi", &[]), "launch_failed");
}

#[test]
fn an_error_names_the_file_the_line_and_the_nearest_key() {
    let home = Home::new();
    for (content, parts) in [
        (
            "command = ['cat']\n\nadaptor = 'text'",
            &["fake.toml:3", "unknown key `adaptor`", "did you mean `adapter`"][..],
        ),
        ("adapter = 'text'\ncommand = ['cat]", &["fake.toml:2"]),
        ("adapter = 'text'\ncommand = 'cat'", &["fake.toml:2", "expected a sequence"]),
        ("timeout = 'soon'", &["fake.toml:1", "such as 30s"]),
        ("adapter = 'text'", &["no `command`"]),
        ("command = ['cat']\nadapter = 'txet'", &["did you mean `text`"]),
        ("command = ['cat']\nadapter = 'text'\n[settings]\nquiet = 1", &["unknown field `quiet`"]),
    ] {
        home.config("cli.d/fake.toml", content);
        home.cli("fake", "hi", &[]).finish().refused(parts);
    }
    assert_class(&home.turn("demo", "hi", &[]), "ok");
    home.cli("demo", "hi", &["--config-dir", "missing"]).finish().refused(&["--config-dir missing"]);
}

#[test]
fn a_profile_saved_on_windows_reads_the_same() {
    let home = Home::new();
    home.config("cli.d/fake.toml", "\u{feff}command = ['cat']\r\nadapter = 'text'\r\n");
    assert_eq!(home.turn("fake", "hi", &[])["text"], "hi");
}
