//! Reads `prefix_rule(...)` calls: the part of Starlark that is only data.

use std::collections::BTreeMap;

use uncut_tools::{Rule, Verdict};

/// A list of lists of strings is the deepest that any argument goes.
const MAX_DEPTH: usize = 2;
const ARGUMENTS: [&str; 6] = ["pattern", "glob", "decision", "justification", "match", "not_match"];

/// A line, and what is wrong on it.
type Problem = (usize, String);

enum Value {
    Text(String),
    List(Vec<Value>),
}

/// Each rule, with the line that it starts on.
pub fn rules(text: &str) -> Result<Vec<(usize, Rule)>, Problem> {
    let mut reader = Reader { rest: text, line: 1 };
    let mut rules = Vec::new();
    while reader.peek().is_some() {
        let line = reader.line;
        let arguments = reader.call()?;
        rules.push((line, rule(arguments).map_err(|problem| (line, problem))?));
    }
    Ok(rules)
}

/// A line that reads back as a rule with one choice for each word.
pub fn written(rule: &Rule) -> String {
    let words: Vec<_> = rule.pattern.iter().flatten().map(|word| quoted(word)).collect();
    let subject = rule
        .glob
        .as_ref()
        .map_or_else(|| format!("pattern=[{}]", words.join(", ")), |glob| format!("glob={}", quoted(glob)));
    let decision = match rule.verdict {
        Verdict::Allow => "allow",
        Verdict::Sandboxed => "sandboxed",
        Verdict::Prompt => "prompt",
        Verdict::Forbidden => "forbidden",
    };
    format!("prefix_rule({subject}, decision=\"{decision}\")")
}

/// A string that reads back as `word`.
pub fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn rule(mut arguments: BTreeMap<&str, Value>) -> Result<Rule, String> {
    let choices = |value| match value {
        Value::Text(word) => Some(vec![word]),
        list => list.texts().filter(|words| !words.is_empty()),
    };
    let pattern = arguments.remove("pattern").and_then(Value::list).filter(|words| !words.is_empty());
    let pattern = pattern.and_then(|words| words.into_iter().map(choices).collect());
    let glob = arguments.remove("glob").map(|glob| glob.text().ok_or("`glob` must be a string.")).transpose()?;
    let pattern = match (pattern, &glob) {
        (Some(_), Some(_)) => return Err("Give `pattern` or `glob`, and not both.".into()),
        (None, Some(_)) => Vec::new(),
        (pattern, None) => pattern.ok_or(r#"`pattern` must be a list of words, as in ["git", ["push", "pull"]]."#)?,
    };
    let mut text = |name| {
        arguments.remove(name).map(|value| value.text().ok_or(format!("`{name}` must be a string."))).transpose()
    };
    let verdict = match text("decision")?.as_deref() {
        None | Some("allow") => Verdict::Allow,
        Some("sandboxed") => Verdict::Sandboxed,
        Some("prompt") => Verdict::Prompt,
        Some("forbidden") => Verdict::Forbidden,
        Some(other) => {
            return Err(format!(r#"`decision` is {other:?}. Use "allow", "sandboxed", "prompt" or "forbidden"."#));
        }
    };
    let rule = Rule { pattern, glob, verdict, justification: text("justification")? };

    for (name, examples) in arguments {
        let malformed = || format!("`{name}` must be a list of commands, each a string or a list of words.");
        for example in examples.list().ok_or_else(malformed)? {
            let words = match example {
                Value::Text(command) => shlex::split(&command),
                list => list.texts(),
            };
            let words = words.ok_or_else(malformed)?;
            if rule.matches(&words) != (name == "match") {
                return Err(format!("the `{name}` example {:?} fails. Correct it or the pattern.", words.join(" ")));
            }
        }
    }
    Ok(rule)
}

impl Value {
    fn text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn list(self) -> Option<Vec<Self>> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    fn texts(self) -> Option<Vec<String>> {
        self.list()?.into_iter().map(Self::text).collect()
    }
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Reader<'a> {
    fn call(&mut self) -> Result<BTreeMap<&'a str, Value>, Problem> {
        if self.name() != "prefix_rule" || !self.take('(') {
            return self.fail("expected `prefix_rule(`. A rules file holds only such calls and comments.");
        }
        let mut arguments = BTreeMap::new();
        self.items(')', |reader| {
            let name = reader.name();
            if !ARGUMENTS.contains(&name) || !reader.take('=') {
                return reader.fail(&format!("expected `NAME =`, where NAME is one of {}.", ARGUMENTS.join(", ")));
            }
            match arguments.insert(name, reader.value(0)?) {
                Some(_) => reader.fail(&format!("`{name}` is given twice. Remove one.")),
                None => Ok(()),
            }
        })?;
        Ok(arguments)
    }

    fn value(&mut self, depth: usize) -> Result<Value, Problem> {
        match self.peek() {
            Some(quote @ ('"' | '\'')) => self.string(quote).map(Value::Text),
            Some('[') if depth < MAX_DEPTH => {
                self.advance(1);
                let mut items = Vec::new();
                self.items(']', |reader| reader.value(depth + 1).map(|item| items.push(item)))?;
                Ok(Value::List(items))
            }
            _ if depth < MAX_DEPTH => self.fail("expected a quoted string or a list."),
            _ => self.fail("expected a quoted string."),
        }
    }

    /// Reads items between commas, up to `end`.
    fn items(&mut self, end: char, mut item: impl FnMut(&mut Self) -> Result<(), Problem>) -> Result<(), Problem> {
        while !self.take(end) {
            item(self)?;
            if !self.take(',') && self.peek() != Some(end) {
                return self.fail(&format!("expected `,` or `{end}`."));
            }
        }
        Ok(())
    }

    fn string(&mut self, quote: char) -> Result<String, Problem> {
        let mut text = String::new();
        let mut characters = self.rest.char_indices().skip(1);
        while let Some((at, character)) = characters.next().filter(|(_, character)| *character != '\n') {
            text.push(match character {
                _ if character == quote => {
                    self.advance(at + 1);
                    return Ok(text);
                }
                '\\' => match characters.next() {
                    Some((_, 'n')) => '\n',
                    Some((_, 't')) => '\t',
                    Some((_, plain @ ('\\' | '"' | '\''))) => plain,
                    _ => return self.fail(r"unknown escape. Write a backslash as \\."),
                },
                _ => character,
            });
        }
        self.fail(&format!("the string has no closing {quote} on its line."))
    }

    fn name(&mut self) -> &'a str {
        self.peek();
        self.advance(self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len()))
    }

    fn take(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && !self.advance(wanted.len_utf8()).is_empty()
    }

    /// Skips space and comments, and returns what comes next.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            if !self.rest.starts_with('#') {
                return self.rest.chars().next();
            }
            self.advance(self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()));
        }
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(bytes);
        (self.rest, self.line) = (rest, self.line + passed.matches('\n').count());
        passed
    }

    fn fail<T>(&self, problem: &str) -> Result<T, Problem> {
        Err((self.line, problem.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# Releases\r\nprefix_rule(\r\n  pattern = ['npm', [\"publish\", 'un\\'é']], # both\r\n  \
        decision='forbidden', justification=\"use #CI\",\r\n  match=['npm publish -f'], not_match=[['npm', 'test']],\r\n)\r\n\
        prefix_rule(pattern=['ls'])";

    #[test]
    fn calls_become_rules() {
        let [(2, first), (7, second)] = &rules(SAMPLE).unwrap()[..] else { panic!() };
        assert_eq!(first.pattern, [vec!["npm"], vec!["publish", "un'é"]]);
        assert_eq!((first.verdict, first.justification.as_deref()), (Verdict::Forbidden, Some("use #CI")));
        assert_eq!(second.verdict, Verdict::Allow);
    }

    #[test]
    fn a_comment_ends_at_any_line_break() {
        assert_eq!(rules(&SAMPLE.replace('\n', "")).unwrap().len(), 2);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, line, saying) in [
            ("\nx = 1", 2, "prefix_rule("),
            ("prefix_rule(pattern=[])", 1, "`pattern`"),
            ("prefix_rule(pattern=['a', []])", 1, "`pattern`"),
            ("prefix_rule(pattern=['a'],\n decison='prompt')", 2, "decision"),
            ("prefix_rule(pattern=['a'], decision='deny')", 1, "forbidden"),
            ("prefix_rule(pattern=['a'], pattern=['b'])", 1, "twice"),
            ("prefix_rule(pattern=['a'\n\n'b'])", 3, "`,` or `]`"),
            ("prefix_rule(pattern=['a])\n", 1, "closing"),
            ("prefix_rule(pattern=[[[[[[", 1, "quoted string"),
            ("prefix_rule(pattern=['a'], match=['b'])", 1, "`match` example"),
            ("prefix_rule(pattern=['a'], not_match=['a b'])", 1, "`not_match` example"),
        ] {
            let problem = rules(text).unwrap_err();
            assert!(problem.0 == line && problem.1.contains(saying), "{text}: {problem:?}");
        }
    }

    #[test]
    fn a_damaged_file_gives_sound_rules_or_a_line_within_it() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let mut text: Vec<char> = SAMPLE.chars().collect();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len());
                text[at] = random.choice("[](),='\"\\#\n é\0".chars().collect::<Vec<_>>()).unwrap();
            }
            let text: String = text[..random.usize(text.len() / 2..=text.len())].iter().collect();
            match rules(&text) {
                Ok(rules) => assert!(rules.iter().all(|(_, rule)| !rule.pattern.is_empty())),
                Err((line, _)) => assert!((1..=text.split('\n').count()).contains(&line), "{text}"),
            }
        }
    }
}
