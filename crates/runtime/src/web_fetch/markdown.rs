//! HTML as Markdown. It goes tag by tag and builds no tree, so no nesting can make it slow or overflow the stack.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use reqwest::Url;

/// What these hold is no part of the page's text.
const SKIPPED: [&str; 6] = ["iframe", "noscript", "script", "style", "svg", "template"];
const BLOCKS: [&str; 18] = [
    "article",
    "aside",
    "blockquote",
    "details",
    "div",
    "dl",
    "figure",
    "footer",
    "form",
    "header",
    "hr",
    "main",
    "nav",
    "p",
    "section",
    "summary",
    "table",
    "title",
];
const MAX_INDENT: usize = 8;
/// Relative links to a long address must not multiply a page's size.
const MAX_BASE_BYTES: usize = 500;

#[derive(Default)]
struct Writer {
    text: String,
    /// The tag whose content is being skipped, and how many of it are open.
    skipped: Option<(String, usize)>,
    /// The last number of each open list, or `None` for one with bullets.
    lists: Vec<Option<u64>>,
    /// Where the open link leads, and where its text begins.
    link: Option<(String, usize)>,
    in_code_block: bool,
    /// The cells in the row so far, and whether the table has had its first row. `None` outside a table.
    table: Option<(usize, bool)>,
    /// Only a heading's or an item's sign is on the line so far.
    after_sign: bool,
}

pub fn from_html(html: &str, base: &Url) -> String {
    let (mut emitter, mut writer) = (DefaultEmitter::default(), Writer::default());
    let mut base = base.clone();
    emitter.naively_switch_states(true);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) if *tag.name == *b"base" => {
                let named =
                    tag.attributes.get(&b"href"[..]).and_then(|href| base.join(&String::from_utf8_lossy(href)).ok());
                base = named.unwrap_or(base);
            }
            Token::StartTag(tag) => writer.start(&String::from_utf8_lossy(&tag.name), &tag, &base),
            Token::EndTag(tag) => writer.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) if writer.skipped.is_none() => {
                let text = String::from_utf8_lossy(&text);
                writer.write(&if writer.is_in_cell() { text.replace('|', "\\|").into() } else { text });
            }
            _ => {}
        }
    }
    let text = Some(writer.text.trim()).filter(|text| !text.is_empty());
    format!("{}\n", text.unwrap_or("[The page has no text of its own. It may need a browser to run its scripts.]"))
}

impl Writer {
    fn start(&mut self, name: &str, tag: &StartTag<()>, base: &Url) {
        let attribute = |name: &str| tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value));
        if let Some((skipped, depth)) = &mut self.skipped {
            *depth += usize::from(skipped == name && !tag.self_closing);
            return;
        }
        match name {
            _ if SKIPPED.contains(&name) && !tag.self_closing => self.skipped = Some((name.to_owned(), 1)),
            "br" if self.in_code_block => self.text.push('\n'),
            "div" | "p" | "tr" if self.in_code_block && !self.text.ends_with('\n') => self.text.push('\n'),
            _ if self.in_code_block => {}
            "meta" if attribute("http-equiv").is_some_and(|kind| kind.eq_ignore_ascii_case("refresh")) => {
                self.write(&format!("(refreshes after: {}) ", attribute("content").unwrap_or_default()));
            }
            "sup" => self.text += "^(",
            "pre" if self.is_in_cell() => {}
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.begin_line(2, &"#".repeat(name[1..].parse().unwrap_or(1))),
            "ul" | "ol" => {
                self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
                let first = attribute("start").and_then(|number| number.parse::<u32>().ok()).unwrap_or(1);
                self.lists.push((name == "ol").then_some(first.saturating_sub(1).into()));
            }
            "li" => {
                let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
                let number = self.lists.last_mut().and_then(|last| last.as_mut().map(|number| *number += 1).and(*last));
                self.begin_line(1, &number.map_or(format!("{indent}-"), |number| format!("{indent}{number}.")));
            }
            "pre" => {
                self.break_lines(2);
                self.text += "```\n";
                self.in_code_block = true;
            }
            "a" => {
                self.link =
                    attribute("href").and_then(|address| resolve(&address, base)).map(|it| (it, self.text.len()))
            }
            "img" if let Some(words) = attribute("alt").filter(|words| !words.is_empty()) => {
                self.write(&format!("(image: {words})"))
            }
            "table" => {
                self.break_lines(2);
                self.table = Some((0, false));
            }
            "tr" => self.end_row(),
            "td" | "th" if let Some((cells, _)) = &mut self.table => {
                *cells += 1;
                self.write(" | ");
            }
            "br" | "dt" | "dd" => self.break_lines(1),
            _ if BLOCKS.contains(&name) => self.break_lines(2),
            _ => self.text += emphasis(name),
        }
    }

    fn end(&mut self, name: &str) {
        if let Some((skipped, depth)) = &mut self.skipped {
            *depth -= usize::from(skipped == name);
            self.skipped.take_if(|(_, depth)| *depth == 0);
            return;
        }
        match name {
            "pre" if self.in_code_block => {
                self.text += if self.text.ends_with('\n') { "```" } else { "\n```" };
                self.in_code_block = false;
                self.break_lines(2);
            }
            _ if self.in_code_block => {}
            "a" => self.end_link(),
            "sup" => self.text.push(')'),
            "ul" | "ol" => {
                self.lists.pop();
                self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
            }
            "table" => {
                self.end_row();
                self.table = None;
                self.break_lines(2);
            }
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.break_lines(2),
            _ if BLOCKS.contains(&name) => self.break_lines(2),
            _ => self.text += emphasis(name),
        }
    }

    fn write(&mut self, text: &str) {
        if self.in_code_block {
            return self.text += text;
        }
        for c in text.chars() {
            if !c.is_whitespace() {
                self.text.push(c);
                self.after_sign = false;
            } else if !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
        }
    }

    /// A link around whole blocks stays text.
    fn end_link(&mut self) {
        let Some((address, start)) = self.link.take() else { return };
        let Some(inside) = self.text.get(start..).filter(|inside| !inside.trim().is_empty()).map(str::to_owned) else {
            return;
        };
        self.text.truncate(start);
        let space = |has_one: bool| if has_one { " " } else { "" };
        let (before, after) = (space(inside.starts_with(' ')), space(inside.ends_with(' ')));
        self.text += &match inside.contains('\n') {
            true => format!("{inside}({address})"),
            false => format!("{before}[{}]({address}){after}", inside.trim()),
        };
    }

    fn end_row(&mut self) {
        let Some((cells @ 1.., has_head)) = self.table else { return };
        self.write(" |");
        if !has_head {
            self.text += &format!("\n|{}", "---|".repeat(cells));
        }
        self.table = Some((0, true));
        self.break_lines(1);
    }

    fn begin_line(&mut self, breaks: usize, sign: &str) {
        self.break_lines(breaks);
        self.text += &format!("{sign} ");
        self.after_sign = true;
    }

    fn is_in_cell(&self) -> bool {
        self.table.is_some_and(|(cells, _)| cells > 0)
    }

    /// A cell stays on one line.
    fn break_lines(&mut self, count: usize) {
        if self.after_sign || self.is_in_cell() {
            return self.write(" ");
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        while !self.text.ends_with(&"\n\n"[..count]) {
            self.text.push('\n');
        }
    }
}

fn emphasis(tag: &str) -> &'static str {
    match tag {
        "b" | "strong" => "**",
        "em" => "*",
        "del" | "s" | "strike" => "~~",
        "code" | "kbd" => "`",
        _ => "",
    }
}

/// `None` for what leads to no other page.
fn resolve(address: &str, base: &Url) -> Option<String> {
    if base.as_str().len() > MAX_BASE_BYTES {
        return Some(address.to_owned());
    }
    let url = base.join(address).ok().filter(|url| url.scheme().starts_with("http") && !address.starts_with('#'))?;
    Some(url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(html: &str) -> String {
        from_html(html, &"https://docs.test/guide/start".parse().unwrap())
    }

    #[test]
    fn a_page_keeps_its_structure_and_loses_its_scripts() {
        let html =
            "<title>Guide</title><style>p{}</style><script>if (a<b) x()</script><h2>In&shy;stall <a href=#x>¶</a></h2>
            <p>Read <a href=faq>the\n <b>FAQ</b></a> &amp; run <code>it</code>.<svg><svg></svg><text>no</text></svg>
            <ol><li><p>One<ul><li>Inner</ul><li>Two</ol><pre><code>a  &lt;b&gt;\n<span>  c</span></code></pre>
            <table><tr><th>Key<th>Value<tr><td><p>a<td><img alt=tick></table>End";
        let expected = "Guide\n\n## In\u{ad}stall ¶\n\nRead [the **FAQ**](https://docs.test/guide/faq) & run `it`.\n\n1. One\n  - Inner\n\
                        2. Two\n\n```\na  <b>\n  c\n```\n\n| Key | Value |\n|---|---|\n| a | (image: tick) |\n\nEnd\n";
        assert_eq!(convert(html), expected);
    }

    #[test]
    fn what_changes_a_meaning_is_kept() {
        for (html, expected) in [
            ("<pre><code><div>npm i</div><div>npm test</div></code></pre>", "```\nnpm i\nnpm test\n```"),
            ("2<sup>10</sup> <del>old</del><ol start=3><li>c", "2^(10) ~~old~~\n\n3. c"),
            ("<base href=/v2/><a href=faq>FAQ</a>", "[FAQ](https://docs.test/v2/faq)"),
            ("<table><tr><td>a|b<td><pre>c\nd</pre></table>", "| a\\|b | c d |\n|---|---|"),
        ] {
            assert_eq!(convert(html).trim_end(), expected);
        }
    }

    #[test]
    fn no_soup_of_tags_makes_it_panic_or_lose_a_word() {
        let tags = ["a href=x", "pre", "li", "ol", "table", "tr", "td", "p", "h1", "br", "b"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut piece = || {
                format!(
                    "<{}{}>{}",
                    ["", "/"][random.usize(..2)],
                    tags[random.usize(..11)],
                    ["", " ", "é "][random.usize(..3)]
                )
            };
            let html: String = (0..12).map(|_| piece()).collect();
            assert_eq!(convert(&html).matches('é').count(), html.matches('é').count(), "{html}");
        }
        assert!(convert(&"<ul><li>x".repeat(50_000)).len() < 2_000_000);
    }
}
