#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uncut_protocol::*;

use super::*;
use crate::cell::{COMPLETED, FAILED};
use crate::provenance::Provenance;

/// `read` returns its `text` as a document, `log` as a log, `run` as a command's output, and `fail` rejects.
#[derive(Default)]
struct Fake {
    listings: AtomicUsize,
}

#[async_trait]
impl Dispatch for Fake {
    fn script_result(&self, _: &str) -> Option<ScriptResult> {
        Some(ScriptResult::Text)
    }

    async fn deferred_tools(&self) -> Vec<ScriptTool> {
        let count = self.listings.fetch_add(1, Ordering::SeqCst) + 1;
        let parameters = json!({"properties": {"a": {"type": "integer"}}});
        (0..count).map(|n| tool(&format!("mcp__s__t{n}"), parameters.clone(), ScriptResult::Server)).collect()
    }

    async fn call(&self, name: &str, arguments: Value, cancel: CancellationToken) -> Result<Returned, ToolError> {
        let (text, mut outcome) = (arguments["text"].as_str().unwrap_or_default().to_owned(), Outcome::default());
        match name {
            "read" => outcome.kind = OutputKind::Document(Document { name: "a.md".into(), ..Document::default() }),
            "fail" => return Err(ToolError("no luck".into())),
            "run" => {
                let state =
                    arguments["code"].as_i64().map_or(ProcessState::Running, |code| ProcessState::Exited(code as i32));
                let output = OutputId(arguments["id"].as_u64().unwrap_or(9));
                let (command, wall_time) = (format!("job {}", output.0), Duration::ZERO);
                outcome.process = Some(Process {
                    command,
                    output,
                    state,
                    wall_time,
                    denial: None,
                    pipes: Vec::new(),
                    is_cell: false,
                });
                outcome.notes.extend(arguments["note"].as_str().map(str::to_owned));
            }
            "hang" => cancel.cancelled().await,
            "mcp__s__t0" => outcome.structured = Some(arguments),
            _ => {}
        }
        Ok(Returned { output: OutputId(9), text, outcome })
    }
}

#[async_trait]
impl Approver for Fake {
    async fn ask(&self, _: ApprovalRequest) -> Decision {
        Decision::Once
    }
}

struct File(PathBuf);

impl Capture for File {
    fn id(&self) -> OutputId {
        OutputId(1)
    }

    fn path(&self) -> &Path {
        &self.0
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        std::fs::File::options().append(true).create(true).open(&self.0)?.write_all(bytes)
    }
}

fn tool(name: &str, parameters: Value, result: ScriptResult) -> ScriptTool {
    ScriptTool {
        spec: ToolSpec { name: name.into(), description: "Does it.".into(), parameters, freeform: None },
        result,
    }
}

struct Ran {
    text: String,
    state: ProcessState,
    outcome: Outcome,
    listings: usize,
}

fn run_within(limits: Limits, code: &str) -> Ran {
    let (folder, fake) = (tempfile::tempdir().unwrap(), Arc::new(Fake::default()));
    let load_image: LoadImage =
        |bytes| Ok((Image { media_type: "image/png".into(), base64: String::from_utf8_lossy(bytes).into() }, None));
    let described = vec![tool("read", json!({}), ScriptResult::Text)];
    let [exec, _] = tools::pair(Environment { dispatch: fake.clone(), described, load_image, limits });
    let context = CallContext {
        work: Default::default(),
        call_id: "c".into(),
        output: Arc::new(File(folder.path().join("o1"))),
        events: Events::new(drop),
        cancel: CancellationToken::new(),
        message_waits: CancellationToken::new(),
        approver: fake.clone(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let outcome = runtime.block_on(exec.call(json!({ "code": code }), &context)).unwrap();
    let text = std::fs::read_to_string(context.output.path()).unwrap_or_default();
    Ran {
        text,
        state: outcome.process.as_ref().unwrap().state,
        outcome,
        listings: fake.listings.load(Ordering::SeqCst),
    }
}

fn run(code: &str) -> Ran {
    run_within(Limits::default(), code)
}

#[test]
fn the_globals_work() {
    for (code, printed) in [
        ("text('é😀'); text({a: 1n}); text(undefined); text(null); notify(2)", "é😀\n{\"a\":1}\nundefined\nnull\n2\n"),
        ("console.log('a', [1], new Error('e'), new Set([2]))", "a [1] Error: e [2]\n"),
        ("text('😀'.slice(1)); text(await tools.log({text: '😀'.slice(1)}))", "\u{fffd}\n\u{fffd}\n"),
        ("\u{feff}store('k', {a: [1]});\r\ntext(load('k')); text(load('no'))", "{\"a\":[1]}\nundefined\n"),
        ("text(1); try { exit() } catch {} text(2)", "1\n"),
        ("clearTimeout(setTimeout(text, 0, 'no')); await new Promise(r => setTimeout(r, 5)); text('yes')", "yes\n"),
        ("setTimeout(() => text('late'), 1e9)", ""),
        ("text('a\0b')", "a\0b\n"),
        ("try { await tools.fail() } catch (e) { text(typeof e + ' ' + e) }", "string no luck\n"),
        ("const p = tools.fail(); await tools.log(); await tools.log(); await p.catch(text)", "no luck\n"),
        (
            "await stream_settled([new Promise(r => setTimeout(r, 5, 'b')), Promise.reject('a')], text)",
            "{\"index\":1,\"status\":\"rejected\",\"reason\":\"a\"}\n{\"index\":0,\"status\":\"fulfilled\",\"value\":\"b\"}\n",
        ),
        ("content([{type: 'text', text: 'a'}, {type: 'resource', resource: {text: 'b'}}])", "a\nb\n"),
        (
            "text([typeof require, typeof fetch, typeof process, typeof std, typeof os, typeof host].join())",
            "undefined,undefined,undefined,undefined,undefined,undefined\n",
        ),
    ] {
        let ran = run(code);
        assert_eq!((ran.text.as_str(), ran.state), (printed, COMPLETED), "{code}");
    }
}

#[test]
fn a_failure_gives_its_line_after_what_was_printed() {
    for (code, message) in [
        ("null.x", "TypeError"),
        ("await tools.fail()", "fail failed: no luck"),
        ("await Promise.all([tools.fail()])", "fail failed: no luck"),
        ("await Promise.reject({code: 7})", "{\"code\":7}"),
        ("(async () => { throw new RangeError('stray') })()", "RangeError: stray"),
        ("await new Promise(() => setTimeout(() => { throw new Error('timer') }))", "Error: timer"),
        ("const f = () => f() + 1; f()", "stack"),
        ("image('https://example.invalid/a.png')", "not a data URL"),
        ("for (;;) setTimeout(text, 1e6)", "which is the limit"),
    ] {
        let Ran { text, state, .. } = run(&format!("text('before');\n{code}"));
        assert!(text.starts_with("before\nScript error:\n") && text.contains(message), "{code}: {text}");
        assert!(text.ends_with(&format!("    at line 2: {code}\n")) && state == FAILED, "{code}: {text}");
        assert_eq!(text.matches("Script error").count(), 1, "{code}: {text}");
    }
    for (code, message) in [
        ("text(1);\nlet = = 2", "at line 2: let = = 2"),
        ("import fs from 'fs'", "'fs'"),
        ("await import('/etc/hostname')", "could not load"),
        ("await new Promise(() => {})", "no call or timer is left"),
        ("throw 'plain'", "Script error:\nplain\n"),
    ] {
        let Ran { text, state, .. } = run(code);
        assert!(text.contains(message) && state == FAILED, "{code}: {text}");
    }
}

#[test]
fn time_and_memory_are_limited_and_waiting_is_free() {
    let brief = || Limits { busy_time: Duration::from_millis(100), ..Limits::default() };
    for code in [
        "for (;;) try { for (;;); } catch {}",
        "for (;;) await 0",
        "const f = () => { Promise.resolve().then(f, f) }; f()",
        "/(a+)+$/.test('a'.repeat(99) + 'b')",
    ] {
        let Ran { text, state, .. } = run_within(brief(), code);
        assert!(text.contains("computed for 100ms") && state == FAILED, "{code}: {text}");
    }
    let second = Limits { busy_time: Duration::from_secs(1), ..Limits::default() };
    assert_eq!(run_within(second, "await new Promise(r => setTimeout(r, 1200)); text('on')").text, "on\n");
    for code in ["const a = []; for (;;) a.push('x'.repeat(9999) + a.length)", "let a; for (;;) a = {a}"] {
        let Ran { text, state, .. } = run_within(Limits { memory_bytes: 4 << 20, ..Limits::default() }, code);
        assert!(text.contains("out of memory") && state == FAILED, "{code}: {text}");
    }
}

#[test]
fn a_call_that_was_not_awaited_is_stopped_and_named() {
    let Ran { text, state, .. } = run("\ntools.hang()");
    assert!(text.contains("result of hang on line 2") && text.contains("o9") && state == COMPLETED, "{text}");
}

#[test]
fn deferred_tools_are_listed_only_when_asked_for_and_afresh_after_a_call() {
    assert_eq!(run("await tools.read(); await tools.mcp__s__t0(); 'read' in tools").listings, 0);
    let ran = run("text(ALL_TOOLS[0].description); await tools.log(); text(Object.keys(tools).join())");
    assert!(ran.text.starts_with("Does it.\ntools.mcp__s__t0(args: {a?: number}): Promise<{content"), "{}", ran.text);
    assert!(ran.text.ends_with("\nmcp__s__t0,mcp__s__t1,read\n") && ran.listings == 2, "{}", ran.text);
}

#[test]
fn a_cell_is_a_document_only_if_it_prints_one() {
    let start = r#"const lines = (word) => Array.from({length: 99}, (_, n) => `\t"${word}" number ${n} \\ of ${word}`);
        const [doc, log] = [await tools.read({text: lines('doc').join('\n')}), await tools.log({text: lines('log').join('\n')})];"#;
    for (print, is_document) in [
        ("text(doc)", true),
        ("text(log); text({part: doc.slice(900, 1300)})", true),
        ("doc.split('\\n').forEach((line, n) => text(`${n}: ${line}`))", true),
        ("text(doc.length); text(log)", false),
    ] {
        let kind = run(&format!("{start} {print}")).outcome.kind;
        assert_eq!(matches!(kind, OutputKind::Document(_)), is_document, "{print}");
    }
}

#[test]
fn a_command_that_failed_or_runs_on_is_named_unless_the_script_printed_its_status() {
    const FAILED: &str = "The command `job 9` exited with code 1.";
    const RUNS: &str = "The command `job 9` is still running, with session ID 9.";
    for (arguments, print, notes) in [
        ("code: 0", "text(r.output)", vec![]),
        ("code: 1", "text(r.output)", vec![FAILED]),
        ("code: 1", "", vec![FAILED]),
        ("code: 1", "if (r.exit_code) text(r.output)", vec![FAILED]),
        ("code: 1", "text([r].length)", vec![FAILED]),
        ("code: 1", "text(await tools.read({text: 'exit 1'}))", vec![FAILED]),
        ("code: 1", "text(r)", vec![]),
        ("code: 1", "text(r.exit_code); text(r.output)", vec![]),
        ("code: 1", "text(`exit=${r.exit_code}\\n${r.output}`)", vec![]),
        (
            "code: 1",
            "text(await tools.run({id: 10, code: 1}))",
            vec![FAILED, "The command `job 10` exited with code 1."],
        ),
        ("", "text(r.output)", vec![RUNS]),
        ("", "text(r)", vec![]),
        ("", "text((await tools.run({code: 0})).output)", vec![]),
        ("code: 0, note: 'A stage failed.'", "text(r)", vec!["Of the command `job 9`: A stage failed."]),
    ] {
        let code = format!("const r = await tools.run({{text: '1 failed\\nexit status 1', {arguments}}}); {print}");
        assert_eq!(run(&code).outcome.notes, notes, "{code}");
    }
}

#[test]
fn a_log_is_tidied_however_it_is_printed_and_a_document_never() {
    const DOCUMENT: &str = "a\rb \x1b[1m\r\nreset = \"\\u001b[0m\"\n";
    let log = "\rGet 1%\rGet 99%\r\n\x1b[32mdone\x1b[0m\n\x1b[0m\n";
    let start = format!(
        "const r = await tools.run({}), doc = await tools.read({});",
        json!({"text": log, "code": 0}),
        json!({"text": DOCUMENT})
    );
    for (print, printed) in [
        ("text(r.output)", "Get 99%\ndone\n\n".to_owned()),
        ("text({out: r.output.trim()})", "{\"out\":\"Get 99%\\ndone\\n\"}\n".to_owned()),
        ("text(`${doc}${r.output}`)", format!("{DOCUMENT}Get 99%\ndone\n\n")),
        ("text([doc, r.output])", format!("{}\n", json!([DOCUMENT, "Get 99%\ndone\n\n"]))),
    ] {
        let ran = run(&format!("{start} {print}"));
        assert_eq!(ran.text, printed, "{print}");
        assert_eq!(ran.outcome.notes, [r#"[Redrawn lines show their last state. Raw bytes: read_output {"id":"o9"}]"#]);
    }
    assert_eq!(run(&format!("{start} text(r.output.length)")).text, format!("{}\n", log.len()));
}

#[test]
fn an_image_stays_one_even_when_printed_as_json() {
    let ran = run("const r = await tools.mcp__s__t0({content: [{type: 'image', data: 'UE5H'}]});
        text(JSON.stringify(r)); content(r.content[0]); image('data:image/png;base64,UE5H')");
    assert_eq!(ran.text, "{\"content\":[{\"type\":\"image\",\"data\":\"[attached as an image]\"}]}\n");
    assert_eq!(Vec::from_iter(ran.outcome.images.iter().map(|image| &image.base64)), ["PNG"; 3]);
}

#[test]
fn a_schema_becomes_a_signature() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
    let properties = json!({
        "a": {"type": ["null", "string"], "description": "Why."},
        "b-c": {"type": "array", "items": {"enum": ["x", 1]}},
        "d": {"anyOf": [{"const": true}, {"type": "object"}]},
        "e": {"$ref": "#/$defs/node"},
    });
    let text = signature::declaration(&tool(
        "t",
        json!({"properties": properties, "required": ["a"], "$defs": {"node": node}}),
        ScriptResult::Text,
    ));
    let start = r#"tools.t(args: {a: string | null /* Why. */, "b-c"?: Array<"x" | 1>, d?: true | Record<string, any>, e?: {next?: {"#;
    assert!(text.starts_with(&format!("// Does it.\n{start}")) && text.ends_with("}}): Promise<string>"), "{text}");
}

#[test]
fn the_pragma_is_read_from_the_first_line_only() {
    assert_eq!(pragma::read("\n//@exec: {\"yield_time_ms\": 5}\r\nx").unwrap().yield_time_ms, Some(5.0));
    assert_eq!(pragma::read("x\n// @exec: nonsense").unwrap(), pragma::Pragma::default());
    assert!(pragma::read("// @exec: {\"timeout\": 5}").unwrap_err().0.contains("unknown field `timeout`"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 64, ..Config::default() })]

    #[test]
    fn a_result_printed_as_json_gets_its_exact_lines_back(line in r#"[a-zé😀"\\\t ]{0,30}"#, label in r#"[a"\\ ]{0,4}"#) {
        let text = format!("{line}, and so on\n").repeat(200);
        let (result, mut provenance) = (json!({ "output": text }), Provenance::default());
        let printed = format!("{label} {result}");
        prop_assert_eq!(provenance.unfold(&printed, str::to_owned), printed.as_str());
        provenance.add_result(&result);
        provenance.add_document(Document::default(), &text);
        prop_assert_eq!(provenance.unfold(&printed, str::to_owned), format!("{label} {{\"output\":\"\"\"\n{text}\"\"\"}}"));
        prop_assert_eq!(provenance.documents_in(&printed).len(), 1);
    }
}
