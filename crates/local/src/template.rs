//! Giving an imported model a chat template. Models ship theirs in Jinja, which Ollama's importer does not run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

/// A GGUF's metadata comes first, and the largest vocabularies fill about a quarter of this.
const GGUF_HEAD: u64 = 64 << 20;
/// The key, then the tag of a string value.
const GGUF_KEY: &[u8] = b"tokenizer.chat_template\x08\0\0\0";

enum Format {
    /// The name of a renderer and parser in Ollama.
    BuiltIn(&'static str),
    /// A Go template, and the text that ends a turn.
    Template(&'static str, &'static str),
}

/// The first row whose marks are all in the model's own template applies.
/// Ollama reports tool support for exactly those templates that use `.Tools`.
const FORMATS: [(&[&str], Format); 7] = [
    (&["<|im_start|>", "<function=", "<think>"], Format::BuiltIn("qwen3.5")),
    (&["<|im_start|>", "<function="], Format::BuiltIn("qwen3-coder")),
    (&["<|im_start|>", "<tool_call>", "<tool_response>"], Format::Template(CHATML_WITH_TOOLS, "<|im_end|>")),
    (&["<|im_start|>", "<|im_end|>"], Format::Template(CHATML, "<|im_end|>")),
    (&["<|start_header_id|>", "<|eot_id|>"], Format::Template(LLAMA_3, "<|eot_id|>")),
    (&["<start_of_turn>", "<end_of_turn>"], Format::Template(GEMMA, "<end_of_turn>")),
    (&["<|assistant|>", "<|end|>"], Format::Template(PHI_3, "<|end|>")),
];

const CHATML: &str = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}\
    <|im_start|>assistant\n";

const CHATML_WITH_TOOLS: &str = r#"{{ if or .System .Tools }}<|im_start|>system
{{ .System }}{{ if .Tools }}

These functions are available:
<tools>
{{ range .Tools }}{"type": "function", "function": {{ json .Function }}}
{{ end }}</tools>

To call one, write:
<tool_call>
{"name": NAME, "arguments": JSON_OBJECT}
</tool_call>{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}{{ if eq .Role "tool" }}<|im_start|>user
<tool_response>
{{ .Content }}
</tool_response><|im_end|>
{{ else if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ json .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"#;

const LLAMA_3: &str = "{{ range .Messages }}<|start_header_id|>{{ .Role }}<|end_header_id|>\n\n\
    {{ .Content }}<|eot_id|>{{ end }}<|start_header_id|>assistant<|end_header_id|>\n\n";

const GEMMA: &str = "{{ range .Messages }}<start_of_turn>{{ if eq .Role \"assistant\" }}model{{ else }}user{{ end }}\n\
    {{ .Content }}<end_of_turn>\n{{ end }}<start_of_turn>model\n";

const PHI_3: &str = "{{ range .Messages }}<|{{ .Role }}|>\n{{ .Content }}<|end|>\n{{ end }}<|assistant|>\n";

/// The fields of `/api/create` for a model with this Jinja template. An unknown format is left to Ollama.
pub(crate) fn recipe(jinja: &str) -> Value {
    match FORMATS.iter().find(|(marks, _)| marks.iter().all(|mark| jinja.contains(mark))) {
        Some((_, Format::BuiltIn(name))) => json!({ "renderer": name, "parser": name }),
        Some((_, Format::Template(template, stop))) => {
            json!({ "template": template, "parameters": { "stop": [stop] } })
        }
        None => json!({}),
    }
}

pub(crate) fn in_folder(folder: &Path) -> Option<String> {
    let read = |name: &str| Some(uncut_text::decode(&std::fs::read(folder.join(name)).ok()?).into_owned());
    read("chat_template.jinja").or_else(|| {
        let config: Value = serde_json::from_str(&read("tokenizer_config.json")?).ok()?;
        // It is a string or a list of named ones, and the marks show in the JSON of either.
        config.get("chat_template").filter(|template| !template.is_null()).map(Value::to_string)
    })
}

pub(crate) fn in_gguf(path: &Path) -> std::io::Result<Option<String>> {
    let mut head = Vec::new();
    File::open(path)?.take(GGUF_HEAD).read_to_end(&mut head)?;
    let text = memchr::memmem::find(&head, GGUF_KEY).and_then(|at| {
        let (length, rest) = head.get(at + GGUF_KEY.len()..)?.split_first_chunk()?;
        rest.get(..usize::try_from(u64::from_le_bytes(*length)).ok()?)
    });
    Ok(text.map(|text| String::from_utf8_lossy(text).into_owned()))
}
