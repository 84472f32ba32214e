//! Digests of what real toolchains print. Each file in `logs` is one failing run, with its paths changed. Here it is
//! buried in the middle of a long log.

use uncut_protocol::OutputKind;

use crate::kit::*;

/// Each log, and the parts of it that tell what went wrong.
const CAUSES: [(&str, &[&str]); 25] = [
    ("asan", &["heap-buffer-overflow", "in last /app/heap.c:2"]),
    ("cargo-backtrace", &["InvalidDigit", "src/lib.rs:1:47", "shop::reads_port", "1 passed; 1 failed"]),
    ("cargo-build", &["error[E0308]", "src/lib.rs:7:14", "_ => prices.len(),", "expected `String`, found `usize`"]),
    ("cargo-test", &["left: [1742, 12000]", "right: [1942, 12000]", "src/lib.rs:3:65", "1 passed; 1 failed"]),
    ("gcc", &["cart.c:3:18: error", "return cart->totl + 1;", "cart.o] Error 1"]),
    ("go-build", &["shop.go:3:16: cannot use"]),
    ("go-panic", &["index out of range [3]", "shop_test.go:3"]),
    ("go-test", &["total() = 2249, want 2149", "--- FAIL: TestTotal"]),
    ("gxx", &["items.cpp:4:14:   required from here", "45:23: error: no match", "return *__it1 < *__it2;"]),
    ("java-cause", &["Failed to load the context", r#"For input string: "25a""#, "Main.port(Main.java:2)"]),
    ("javac", &["Cart.java:5: error", "prices.summ()", "symbol:   method summ()", "1 error"]),
    ("jest", &["● builds the invoice", r#""tax": 1942"#, r#""tax": 1742"#, "a.test.js:4:22", "1 failed, 1 passed"]),
    ("ld", &["in function `main'", "undefined reference to `tax_rate'"]),
    ("maven", &["expected:<2149> but was:<2249>", "CartTest.java:4", "Tests run: 2, Failures: 1", "BUILD FAILURE"]),
    ("mocha", &["builds the invoice", "tax: 1742", "tax: 1942", "1 failing"]),
    ("node-crash", &["could not start", "(reading 'port')", "at port (/app/crash.js:2:48)"]),
    ("node-spec", &["builds the invoice", "+   tax: 1742", "-   tax: 1942", "n.js:4:10", "fail 1"]),
    ("node-tap", &["not ok 2 - builds the invoice", "+   tax: 1742", "-   tax: 1942", "# fail 1"]),
    ("pytest-assert", &["assert invoice == wanted", "{'tax': 1742} != {'tax': 1942}", "1 failed, 1 passed"]),
    ("pytest-import", &["No module named 'yamlish'", "test_c.py:1", "1 passed, 1 error"]),
    ("pytest-raise", &["KeyError: 'CHF'", "rates[currency] * amount", "shop.py:3", "1 failed, 1 passed"]),
    ("tsc", &["order.ts(3,14): error TS2322", "Type 'number' is not assignable to type 'string'"]),
    ("unittest-chain", &["Expecting ',' delimiter", "the settings are unusable", "shop.py\", line 12", "Ran 2 tests"]),
    ("unittest-diff", &["unit.py\", line 5", "+  'row number 70 of the report'", "FAILED (failures=1)"]),
    ("vitest", &["builds the invoice", r#""tax": 1942"#, r#""tax": 1742"#, "a.test.js:4:22", "1 failed | 1 passed"]),
];

fn real_log(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/logs/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// One of many names, most of which hold a word that also marks failures.
fn name(n: usize, separator: &str) -> String {
    let things = ["cart", "order", "login", "refund", "coupon", "upload", "report"];
    let verbs = ["handles", "reports", "retries", "ignores", "logs", "wraps", "counts", "renders", "stores"];
    let cases = ["error", "failure", "empty", "exception", "panic", "denied", "undefined", "fatal"];
    [things[n % 7], verbs[n % 9], cases[n % 8]].join(separator)
}

/// The log's own lines about something harmless called `sample`, under other names, with errors that are logged on purpose.
fn noise(log: &str) -> String {
    let harmless: String = log.split_inclusive('\n').filter(|line| line.to_lowercase().contains("sample")).collect();
    let frames = "\tat org.framework.Chain.next(Chain.java:20)\n".repeat(20);
    let mut noise = String::new();
    for n in 0..500 {
        noise += &harmless.replace("sample", &name(n, "_")).replace("Sample", &name(n, ""));
        noise += &format!("09:14:{:02} ERROR {} was refused\n", n % 60, name(n, " "));
        if n % 20 == 0 {
            noise += &format!("java.io.IOException: {} is closed\n{frames}", name(n, "_"));
        }
    }
    noise
}

#[test]
fn a_digest_keeps_the_cause_in_real_logs() {
    let mut lost = Vec::new();
    for (name, parts) in CAUSES {
        let log = real_log(name);
        let noise = noise(&log);
        for (mut bench, limit) in [(Bench::with_defaults(), "default"), (Bench::new(12_000), "small")] {
            let text = bench.print(format!("{noise}{log}{noise}"), OutputKind::default());
            assert!(text.starts_with("[DIGEST") && text.len() <= 40_000, "{name}");
            lost.extend(parts.iter().filter(|part| !text.contains(**part)).map(|part| (name, limit, part)));
        }
    }
    assert!(lost.is_empty(), "{lost:#?}");
}

#[test]
fn among_thousands_of_errors_the_first_and_the_last_are_kept() {
    let cascade: String =
        (0..6000).map(|n| format!("a.c:{n}:1: error: {} {}\n  x;\n", name(n, " "), name(n / 504, ""))).collect();
    let quiet = numbered_lines(1..=2000);
    let log = [&quiet, &real_log("gcc"), &cascade, &real_log("unittest-chain"), &quiet].map(String::as_str).concat();
    let text = Bench::with_defaults().print(log, OutputKind::default());
    for part in ["return cart->totl + 1;", "the settings are unusable", "more lines look like failures"] {
        assert!(text.contains(part), "{part}");
    }
}
