use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use uncut_protocol::Input;
use uncut_protocol::front_end::Choice;
use uncut_tools::load_image_with_note;

use super::draft::Draft;
use super::*;
use crate::text::{Line, View};

const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

fn composer() -> Composer {
    Composer::new(None, Vec::new(), load_image_with_note, Arc::new(|| {}))
}

fn in_project(files: &[(&str, &[u8])]) -> (Composer, tempfile::TempDir) {
    let (mut composer, project) = (composer(), tempfile::tempdir().unwrap());
    for (path, bytes) in files {
        let path = project.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    composer.set_cwd(project.path());
    (composer, project)
}

/// `^` puts Control on the next key and `¬` Alt. `⏎⇥⌫⎋←→↑↓` are those keys.
fn press(composer: &mut Composer, keys: &str) -> Action {
    let (mut action, mut modifiers) = (Action::Handled, KeyModifiers::NONE);
    for key in keys.chars() {
        let code = match key {
            '^' | '¬' => {
                modifiers = if key == '^' { KeyModifiers::CONTROL } else { KeyModifiers::ALT };
                continue;
            }
            '⏎' => KeyCode::Enter,
            '⇥' => KeyCode::Tab,
            '⌫' => KeyCode::Backspace,
            '⎋' => KeyCode::Esc,
            '←' => KeyCode::Left,
            '→' => KeyCode::Right,
            '↑' => KeyCode::Up,
            '↓' => KeyCode::Down,
            key => KeyCode::Char(key),
        };
        action = composer.key(KeyEvent::new(code, std::mem::replace(&mut modifiers, KeyModifiers::NONE)));
    }
    action
}

/// Presses the keys and Enter.
#[track_caller]
fn sent(composer: &mut Composer, keys: &str) -> Input {
    match press(composer, &format!("{keys}⏎")) {
        Action::Submit(input) => input,
        other => panic!("{keys} gave {other:?}"),
    }
}

fn rows(composer: &Composer, width: usize) -> Vec<String> {
    composer.view(width, 12).lines.iter().map(Line::text).collect()
}

fn settle(composer: &mut Composer) {
    composer.completion.as_mut().unwrap().refresh(Duration::from_secs(60));
}

#[test]
fn readline_keys_edit_by_grapheme_word_and_line() {
    for (keys, expected) in [
        ("ae\u{301}👩‍👩‍👧⌫⌫b", "ab"),
        ("one two three^w^w^a^y ", "two three one "),
        ("src/main.rs¬⌫¬b¬d^e!", "src/.!"),
        ("один два¬b¬b¬f,", "один, два"),
        ("a^jb¬⏎c↑^a^k^k", "a\nc"),
        ("ab^jcd^u^u", "ab"),
        ("teh^t", "the"),
        ("one two three^_^_¬_", "one two"),
        ("long line^jx^j漢字漢字↑↑|", "long lin|e\nx\n漢字漢字"),
        ("cleared^c↑!", "cleared!"),
    ] {
        assert_eq!(sent(&mut composer(), keys).text, expected, "{keys}");
    }
}

#[test]
fn what_is_sent_is_what_was_entered() {
    let typed = ["a", " ", "漢字", "שלום", "नमस्ते", "e\u{301}", "👩‍👩‍👧", "\u{fffc}", "\u{feff}", "\\", "/", "!", "$x"];
    let (long, wide) = ("line\r\n".repeat(11), "é".repeat(1001));
    let pasted = ["\t", "a\r\nb", "\n\n", "\x1b[2J\0", "[pasted 11 lines]", "\u{202e}", "\u{600}", &long, &wide];
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..300 {
        let (mut composer, mut entered) = (composer(), "x".to_owned());
        press(&mut composer, "x");
        for _ in 0..random.usize(..15) {
            let by_key = random.bool();
            let piece = if by_key { random.choice(typed) } else { random.choice(pasted) }.unwrap();
            drop(if by_key { press(&mut composer, piece) } else { composer.paste(piece) });
            entered.push_str(piece);
        }
        assert_eq!(sent(&mut composer, "").text, entered);
        assert_eq!(sent(&mut composer, "↑").text, entered);
    }
}

#[test]
fn any_keys_leave_a_view_that_fits_and_can_all_be_undone() {
    let keys = "a 漢 \u{301} 🇫 🇷 \u{fffc} ⌫ ← → ↑ ↓ ^j ^a ^e ^k ^u ^w ^y ^t ^d ^_ ¬_ ¬b ¬f ¬d / $ !";
    let keys: Vec<_> = keys.split(' ').chain([" "]).collect();
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..200 {
        let mut composer = composer();
        composer.paste(&"row\n".repeat(random.usize(..14)));
        for _ in 0..40 {
            press(&mut composer, random.choice(&keys).unwrap());
            let (width, height) = (random.usize(..30), random.usize(..8));
            let View { lines, cursor } = composer.view(width, height);
            assert!(lines.len() <= height && lines.iter().all(|line| line.width() <= width));
            assert!(height == 0 || cursor.unwrap().0 < lines.len());
        }
        press(&mut composer, &"^_".repeat(100));
        assert_eq!(composer.buffer.draft(), &Draft::default());
    }
}

#[test]
fn rows_break_between_words_and_the_cursor_counts_columns() {
    let mut composer = composer();
    press(&mut composer, "one two three 漢字");
    assert_eq!(rows(&composer, 14), ["› one two ", "  three 漢字"]);
    assert_eq!(composer.view(14, 5).cursor, Some((1, 12)));
}

#[test]
fn a_large_paste_is_one_character_until_it_is_sent() {
    let mut composer = composer();
    composer.paste(&"!rm x\r".repeat(500));
    assert_eq!(rows(&composer, 40), ["› [pasted 500 lines]"]);
    assert_eq!(sent(&mut composer, "^w^y^y⌫").text, "!rm x\n".repeat(500));
}

#[test]
fn commands_complete_and_other_text_with_a_slash_is_sent() {
    let run = |keys: &str| format!("{:?}", press(&mut composer(), keys));
    assert_eq!(run("/mo⏎"), r#"Slash(Model, "")"#);
    assert_eq!(run("/co↓⏎"), r#"Slash(Context, "")"#);
    assert_eq!(run("/rev⇥main ⏎"), r#"Slash(Review, "main")"#);
    assert_eq!(run("/exit⏎"), r#"Slash(Quit, "")"#);
    assert_eq!(run("!ls $HOME⏎"), r#"Shell("ls $HOME")"#);
    for text in ["/etc/hosts", "/tmp", "/api returns 500", "// why", " /quit", " !x", "![a](b)", "/new/file.rs"] {
        assert_eq!(sent(&mut composer(), text).text, text);
    }
    for text in ["/modle x", "/nonsense", "/new is broken"] {
        assert!(run(&format!("{text}⏎")).contains("Enter again"));
        assert_eq!(sent(&mut composer(), &format!("{text}⏎")).text, text);
    }
}

#[test]
fn keys_with_nothing_to_act_on_are_left_to_the_caller() {
    for (keys, ignored) in [("^c", true), ("^d", true), ("a⎋", true), ("a^c", false), ("/⎋", false), ("^r^c", false)]
    {
        assert_eq!(matches!(press(&mut composer(), keys), Action::Ignored), ignored, "{keys}");
    }
}

#[test]
fn skills_complete_after_a_dollar() {
    let mut composer = composer();
    composer.set_skills(["pre-release", "release"].map(|id| Choice { id: id.into(), ..Choice::default() }).into());
    assert_eq!(sent(&mut composer, "用$rel⏎now").text, "用$release now");
    for text in ["do $release", "costs 5 $", "US$re"] {
        assert_eq!(sent(&mut composer, text).text, text);
    }
}

#[test]
fn files_complete_after_an_at_sign_and_ignored_ones_by_their_path() {
    let files = [".gitignore", "src/agent/turn.rs", "my notes.md", "out/turn.o", ".git/turn"];
    let (mut composer, _project) = in_project(&files.map(|path| (path, &b"out\n"[..])));
    press(&mut composer, "read @trn");
    settle(&mut composer);
    assert_eq!(rows(&composer, 18), ["› read @trn", "  › …agent/turn.rs"]);
    press(&mut composer, "⏎@notes");
    settle(&mut composer);
    press(&mut composer, "⇥@./out/t");
    settle(&mut composer);
    assert_eq!(sent(&mut composer, "⇥me@src").text, "read src/agent/turn.rs 'my notes.md' ./out/turn.o me@src");
    for keys in ["see src/ag⇥", "tu⇥"] {
        press(&mut composer, keys);
        if composer.completion.is_some() {
            settle(&mut composer);
            press(&mut composer, "⇥");
        }
    }
    assert_eq!(sent(&mut composer, "a⇥b").text, "see src/agent/turn.rs a\tb");
    press(&mut composer, "@src/agent/turn.rs");
    settle(&mut composer);
    assert_eq!(sent(&mut composer, "").text, "@src/agent/turn.rs");
}

#[test]
fn a_command_does_not_drop_an_image() {
    let (mut composer, _project) = in_project(&[("c.gif", GIF)]);
    press(&mut composer, "/plan copy ");
    composer.paste("c.gif");
    assert!(matches!(press(&mut composer, "⏎"), Action::Problem(note) if note.contains("takes no image")));
    assert_eq!(composer.buffer.draft().to_input().images.len(), 1);
}

#[test]
fn images_are_attached_by_a_dropped_path_or_a_mention() {
    let (mut composer, project) = in_project(&[("a b.gif", GIF), ("c.gif", GIF), ("bad.png", b"no")]);
    let url = format!("file://{}/a%20b.gif", project.path().display());
    for (text, count) in [("a b.gif", 1), ("'a b.gif' ", 1), ("a\\ b.gif c.gif", 2), (&url, 1), ("see c.gif", 0)] {
        composer.paste(text);
        assert_eq!(rows(&composer, 80)[0].contains("[image a b.gif]"), count > 0);
        let input = sent(&mut composer, "");
        assert_eq!((&*input.text, input.images.len()), (text, count));
    }
    assert!(matches!(press(&mut composer, "is @c.gif, @ ok?⏎"), Action::Problem(note) if note.contains("first frame")));
    let input = sent(&mut composer, "");
    assert_eq!((&*input.text, input.images.len()), ("is @c.gif, @ ok?", 1));

    press(&mut composer, "↑");
    assert_eq!(composer.buffer.draft().rewritten("now @c.gif").to_input().images.len(), 1);
    assert_eq!(composer.buffer.draft().rewritten("none").to_input().images.len(), 0);
    press(&mut composer, "^cdraft");
    composer.restore(input);
    let input = sent(&mut composer, "!");
    assert_eq!((&*input.text, input.images.len()), ("is @c.gif, @ ok?\ndraft!", 1));

    assert!(matches!(composer.paste("bad.png"), Action::Problem(note) if note.contains("not attached")));
    assert_eq!(sent(&mut composer, "").text, "bad.png");
}

#[test]
fn history_outlives_the_run_in_a_private_file() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("history.jsonl");
    let open = || Composer::new(Some(file.clone()), Vec::new(), load_image_with_note, Arc::new(|| {}));
    let mut first = open();
    first.paste(&"Вот\n".repeat(50));
    press(&mut first, "?⏎secret^c");
    fs::write(&file, [fs::read(&file).unwrap(), b"\n[\"torn \xff".to_vec()].concat()).unwrap();
    press(&mut open(), "two^jrows⏎/help⏎");

    let mut later = open();
    press(&mut later, "unsent↑↑↑↑");
    assert_eq!(rows(&later, 40), ["› [pasted 50 lines]?"]);
    assert_eq!(sent(&mut later, "↓↓↓^rtwo⎋").text, "unsent");
    assert_eq!(sent(&mut later, "^rвОТ⏎").text, "Вот\n".repeat(50) + "?");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("secret"));
}
