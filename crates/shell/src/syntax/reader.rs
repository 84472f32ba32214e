//! Builds the model from tree-sitter's parse.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::nodes::{children, fields};
use super::spacing;
use super::tree::{Body, Command, Form, Pipeline, Redirect, RedirectKind, Script, Stage, Word};

const MAX_SOURCE_BYTES: usize = 256 << 10;
/// The grammar takes time in the square of the length of a heredoc's line.
const MAX_HEREDOC_LINE_BYTES: usize = 8 << 10;
const MAX_DEPTH: usize = 32;
/// Recovery from errors can take time out of proportion to the source.
const MAX_PARSE_TIME: Duration = Duration::from_secs(1);

pub fn parse(source: &str) -> Script {
    let heredocs = source.find("<<").map_or("", |at| &source[at..]);
    if heredocs.lines().skip(1).any(|line| line.len() > MAX_HEREDOC_LINE_BYTES) {
        let starts = source.lines().map(|line| &line[..line.floor_char_boundary(MAX_HEREDOC_LINE_BYTES / 8)]);
        return Script { understood: false, is_well_formed: false, ..parse(&starts.collect::<Vec<_>>().join("\n")) };
    }
    let Some(tree) = parse_tree(source) else { return Script::default() };
    // The grammar takes a carriage return for a space, and a shell does not.
    let understood = !tree.root_node().has_error() && !source.contains(['\r', '\0']);
    let understood = understood && !spacing::joins_what_a_shell_splits(tree.root_node(), source);
    let mut reader = Reader { source, understood, depth: 0 };
    let pipelines = reader.sequence(children(tree.root_node()));
    Script { pipelines, understood: reader.understood, is_well_formed: understood }
}

fn parse_tree(source: &str) -> Option<Tree> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let start = Instant::now();
    let mut progress = |_: &ParseState| {
        if start.elapsed() < MAX_PARSE_TIME { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut |at, _| source.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
}

struct Reader<'a> {
    source: &'a str,
    understood: bool,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn sequence(&mut self, nodes: Vec<Node>) -> Vec<Pipeline> {
        if self.depth == MAX_DEPTH {
            self.understood = false;
            return Vec::new();
        }
        self.depth += 1;
        let pipelines = self.flatten(nodes);
        self.depth -= 1;
        pipelines
    }

    /// Reads left to right, because the grammar groups lists, pipes and redirections otherwise than
    /// a shell does: it hangs the `> f` of `a && b > f` on the whole list.
    fn flatten(&mut self, mut pending: Vec<Node>) -> Vec<Pipeline> {
        let mut pipelines: Vec<Pipeline> = Vec::new();
        let mut pipe = None;
        pending.reverse();
        while let Some(node) = pending.pop() {
            let mut stage = match node.kind() {
                "|" | "|&" => {
                    pipe = Some(node.byte_range());
                    continue;
                }
                "redirected_statement" if node.child_by_field_name("body").is_none() => {
                    pending.extend(children(node).into_iter().rev());
                    bare_stage()
                }
                "redirected_statement"
                | "list"
                | "pipeline"
                | "negated_command"
                | "do_group"
                | "elif_clause"
                | "else_clause"
                | "variable_assignments"
                | "ERROR" => {
                    pending.extend(children(node).into_iter().rev());
                    continue;
                }
                "file_redirect" | "heredoc_redirect" | "herestring_redirect" => {
                    if pipelines.is_empty() {
                        pipelines.push(Pipeline { stages: vec![bare_stage()], pipes: Vec::new() });
                    }
                    if let Some(stage) = pipelines.last_mut().and_then(|pipeline| pipeline.stages.last_mut()) {
                        stage.span.end = node.end_byte();
                        pending.extend(self.redirect(node, stage).into_iter().rev());
                    }
                    continue;
                }
                kind if kind == "comment" || !node.is_named() => continue,
                _ => self.stage(node),
            };
            stage.span = node.byte_range();
            match pipelines.last_mut().zip(pipe.take()) {
                Some((pipeline, pipe)) => {
                    pipeline.stages.push(stage);
                    pipeline.pipes.push(pipe);
                }
                None => pipelines.push(Pipeline { stages: vec![stage], pipes: Vec::new() }),
            }
        }
        pipelines
    }

    fn stage(&mut self, node: Node) -> Stage {
        let body = match node.kind() {
            "command" | "declaration_command" | "unset_command" => return self.command(children(node)),
            "variable_assignment" => return self.command(vec![node]),
            "subshell" => Body::Subshell(self.sequence(children(node))),
            "compound_statement" if !self.text(node).starts_with("((") => Body::Group(self.sequence(children(node))),
            "if_statement" | "while_statement" | "for_statement" | "case_statement" => self.control(node),
            "test_command" => {
                // Its expression is kept as one word. A redirection can hide in it, and `[[` evaluates arithmetic.
                let text = self.text(node);
                self.understood &= !text.contains(['<', '>']) && !text.starts_with("[[");
                let words = vec![literal("test"), self.word(node)];
                Body::Simple(Command { assignments: Vec::new(), words })
            }
            _ => {
                self.understood = false;
                let body = self.sequence(node.child_by_field_name("body").into_iter().collect());
                Body::Control { variable: None, words: Vec::new(), body }
            }
        };
        Stage { body, redirects: Vec::new(), span: 0..0 }
    }

    fn control(&mut self, node: Node) -> Body {
        let (mut variable, mut words, mut body) = (None, Vec::new(), Vec::new());
        let parts = fields(node).into_iter().flat_map(|(field, child)| match child.kind() {
            "case_item" => fields(child),
            _ => vec![(field, child)],
        });
        for (field, part) in parts {
            match field {
                "variable" => variable = Some(self.text(part).to_owned()),
                "value" => words.push(self.word(part)),
                _ if part.is_named() => body.push(part),
                _ => {}
            }
        }
        Body::Control { variable, words, body: self.sequence(body) }
    }

    fn command(&mut self, parts: Vec<Node>) -> Stage {
        self.understood &= spacing::separates_as_a_shell_does(&parts, self.source);
        let mut stage = bare_stage();
        for part in parts {
            match part.kind() {
                "file_redirect" | "herestring_redirect" => {
                    self.redirect(part, &mut stage);
                }
                "variable_assignment" => {
                    let name = part.child_by_field_name("name");
                    self.understood &= name.is_some_and(|name| name.kind() == "variable_name");
                    let name = name.map_or("", |name| self.text(name)).to_owned();
                    let value = part.child_by_field_name("value");
                    let value = value.map_or_else(|| literal(""), |value| self.word(value));
                    if let Body::Simple(command) = &mut stage.body {
                        command.assignments.push((name, value));
                    }
                }
                "subshell" => {
                    self.understood = false;
                    stage.body = Body::Subshell(self.sequence(children(part)));
                }
                _ => self.argument(part, &mut stage),
            }
        }
        stage
    }

    fn argument(&mut self, node: Node, stage: &mut Stage) {
        match &mut stage.body {
            Body::Simple(command) => command.words.push(self.word(node)),
            _ => self.understood = false,
        }
    }

    /// Returns the rest of the line, which the grammar puts inside a heredoc.
    fn redirect<'t>(&mut self, node: Node<'t>, stage: &mut Stage) -> Vec<Node<'t>> {
        let (mut descriptor, mut operator, mut target, mut rest) = (None, "", None, Vec::new());
        let mut quoted = false;
        for (field, part) in fields(node) {
            match (field, part.kind()) {
                ("descriptor", _) => descriptor = self.text(part).parse().ok(),
                (_, "heredoc_start") => quoted = self.text(part).contains(['\'', '"', '\\']),
                (_, "heredoc_body") if quoted => target = Some(literal(self.text(part))),
                (_, "heredoc_body") => target = Some(self.word(part)),
                (_, "heredoc_end" | "comment") => {}
                ("redirect" | "right", _) | (_, "pipeline") => rest.push(part),
                (_, kind) if !part.is_named() && operator.is_empty() => operator = kind,
                _ if !part.is_named() => {}
                _ if field == "argument" || target.is_some() || operator.ends_with("&-") => self.argument(part, stage),
                _ => target = Some(self.word(part)),
            }
        }
        let target = target.unwrap_or_else(|| literal(""));
        let names_descriptor =
            target.literal().is_some_and(|text| text.chars().all(|c| c.is_ascii_digit() || c == '-'));
        let kind = match operator {
            "<" => RedirectKind::Read,
            "<<" | "<<-" | "<<<" => RedirectKind::Text,
            "<&" | "<&-" | ">&-" => RedirectKind::Duplicate,
            ">&" if names_descriptor => RedirectKind::Duplicate,
            ">>" | "&>>" => RedirectKind::Append,
            _ => RedirectKind::Replace,
        };
        let descriptor = descriptor.unwrap_or(if operator.starts_with('<') { 0 } else { 1 });
        stage.redirects.push(Redirect { descriptor, kind, target });
        rest
    }

    fn word(&mut self, node: Node) -> Word {
        let written = self.text(node);
        let has_alternatives = written.contains(',') || written.contains("..");
        let (mut computed, mut pattern) = (false, written.starts_with('~'));
        let mut substitutions = Vec::new();
        let mut pending = vec![node];
        while let Some(part) = pending.pop() {
            let text = self.text(part);
            match part.kind() {
                "command_substitution" | "process_substitution" => {
                    computed = true;
                    // Within backquotes, a backslash hides further commands from the grammar.
                    self.understood &= !(text.starts_with('`') && text.contains('\\'));
                    substitutions.extend(self.sequence(children(part)));
                    continue;
                }
                "raw_string" => continue,
                "word" => pattern |= text.contains(['*', '?', '[']) || (has_alternatives && text.contains('{')),
                "brace_expression" => pattern = true,
                "command_name" | "concatenation" | "string" | "string_content" | "number" | "variable_name" => {}
                // These evaluate the values of variables as code.
                "arithmetic_expansion" | "subscript" | "@" if text.len() > 1 || written.contains("@P") => {
                    computed = true;
                    self.understood = false;
                }
                _ => computed |= part.is_named(),
            }
            // The grammar misses some substitutions, as in a heredoc or `${x:-...}`.
            let is_text = part.is_named() && (part.child_count() == 0 || part.kind() == "heredoc_body");
            self.understood &= !(is_text && (text.contains('`') || (part.child_count() == 0 && text.contains("$("))));
            pending.extend(children(part).into_iter().rev());
        }
        let unquoted = shlex::split(written).and_then(|words| <[String; 1]>::try_from(words).ok());
        match unquoted.filter(|_| !computed) {
            Some([text]) => Word { text, form: if pattern { Form::Pattern } else { Form::Literal }, substitutions },
            None => Word { text: written.to_owned(), form: Form::Computed, substitutions },
        }
    }

    fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }
}

fn bare_stage() -> Stage {
    Stage { body: Body::Simple(Command::default()), redirects: Vec::new(), span: 0..0 }
}

fn literal(text: &str) -> Word {
    Word { text: text.to_owned(), form: Form::Literal, substitutions: Vec::new() }
}
